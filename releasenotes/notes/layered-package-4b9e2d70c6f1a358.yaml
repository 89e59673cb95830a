---
upgrade:
  - |
    Many Python modules have moved. Every released name still imports from its old
    path and takes its old arguments. Options, commands, entry points, the
    ``dhcp_driver`` path, the WSGI module and stored data are unchanged. The manual's
    page "What programs may rely on" lists what later releases keep.
  - |
    A logger is named after its module, so four have new names. Change them in
    ``[DEFAULT]default_log_levels``, in logging configuration files and in log filters.
    All are below ``ironic_netboot``:

    * ``api.root_script`` is now ``serving.root_script``.
    * ``api.takeover_offers`` is now ``serving.takeover_offers``.
    * ``kea.leases`` is now ``kea.control.leases``.
    * ``metrics`` is now ``common.metrics``.

    So a level for ``ironic_netboot.api`` no longer covers the first two, and one for
    ``ironic_netboot.kea.control`` now covers the third. The ``Served`` and ``Refused``
    lines still come from ``ironic_netboot.api.app``.
  - |
    The wheel no longer contains ``ironic_netboot.tests``. Run the tests from a clone.
fixes:
  - |
    The takeover of an inspection no longer fails with ``AttributeError`` on Ironic
    35.1, 37 and 38.
other:
  - |
    The package now declares oslo.service and oslo.utils, which it already imported, and
    no longer requires WebOb.
  - |
    The manual is grouped into tutorials, how-to guides, concepts and reference, and has
    a glossary. Links to its pages under ``admin/`` need to change.
