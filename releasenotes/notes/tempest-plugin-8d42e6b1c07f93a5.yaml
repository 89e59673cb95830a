---
features:
  - |
    The source has a Tempest plug-in, in ``tempest-plugin``. It tests a running cloud's boot
    API, the policy of the reports, and the boot of a real node with a lease from Kea.
