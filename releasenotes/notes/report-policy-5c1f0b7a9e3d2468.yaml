---
upgrade:
  - |
    With ``[oslo_policy]enforce_new_defaults = False``, ``/v1/netboot_status`` now also
    admits those whom Ironic's old defaults let list its conductors, such as the ``admin``
    of any project. An override of ``baremetal:boot:get_status`` is not affected.
fixes:
  - |
    ``/v1/netboot_status`` answers a domain-scoped token with 403, and no longer with 500.
