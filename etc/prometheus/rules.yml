# Every listener reports on the whole site, so each rule takes the maximum over them.
groups:
  - name: ironic-netboot
    rules:
      - alert: NetbootNodesStuck
        expr: max by (cause) (ironic_netboot_stuck_nodes) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} nodes are stuck: {{ $labels.cause }}"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#machines-are-stuck"

      - alert: NetbootConductorGone
        expr: max by (conductor) (ironic_netboot_conductor_verdict{verdict="gone"}) == 1
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "Conductor {{ $labels.conductor }} is gone"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#a-conductor-is-gone"

      - alert: NetbootMachinesToldToWait
        expr: sum by (reason) (rate(ironic_netboot_requests_total{outcome="retry",reason!="state"}[2m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Machines keep being told to wait: {{ $labels.reason }}"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#machines-are-told-to-wait"

      - alert: NetbootKeaDown
        expr: max by (server) (ironic_netboot_kea_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Kea at {{ $labels.server }} is down"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#kea-is-down"

      - alert: NetbootNeutronDown
        expr: max(ironic_netboot_neutron_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Neutron does not answer Ironic"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#neutron-is-down"

      - alert: NetbootNetworkWithoutDhcp
        expr: max by (network) (ironic_netboot_neutron_dhcp_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Neutron's network {{ $labels.network }} has no DHCP"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#a-network-has-no-dhcp"

      - alert: NetbootKeaPoolNearlyFull
        expr: max by (subnet) (ironic_netboot_kea_pool_assigned_addresses / (ironic_netboot_kea_pool_addresses > 0)) > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The pools of {{ $labels.subnet }} are {{ $value | humanizePercentage }} full"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#a-pool-is-nearly-full"

      - alert: NetbootNoMetrics
        expr: absent(ironic_netboot_survey_ok == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No host can report on network boot"
          runbook_url: "{{ $externalLabels.netboot_manual }}/how-to/troubleshoot.html#there-are-no-metrics"
