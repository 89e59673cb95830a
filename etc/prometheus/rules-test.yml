# promtool test rules rules-test.yml
rule_files:
  - rules.yml
evaluation_interval: 15s

tests:
  - name: two listeners see the same stuck nodes
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_stuck_nodes{cause="no-lease",instance="a"}'
        values: 3x20
      - series: 'ironic_netboot_stuck_nodes{cause="no-lease",instance="b"}'
        values: 3x20
      - series: 'ironic_netboot_stuck_nodes{cause="refused",instance="a"}'
        values: 0x20
    alert_rule_test:
      - alertname: NetbootNodesStuck
        eval_time: 1m
        exp_alerts: []
      - alertname: NetbootNodesStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, cause: no-lease}
            exp_annotations:
              summary: "3 nodes are stuck: no-lease"
              runbook_url: https://manual/how-to/troubleshoot.html#machines-are-stuck

  - name: a gone conductor fires, and a drained one does not
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_conductor_verdict{conductor="a",verdict="gone"}'
        values: 0x3 1x10
      - series: 'ironic_netboot_conductor_verdict{conductor="b",verdict="gone"}'
        values: 0x14
      - series: 'ironic_netboot_conductor_verdict{conductor="b",verdict="draining"}'
        values: 1x14
    alert_rule_test:
      - alertname: NetbootConductorGone
        eval_time: 1m
        exp_alerts: []
      - alertname: NetbootConductorGone
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, conductor: a}
            exp_annotations:
              summary: "Conductor a is gone"
              runbook_url: https://manual/how-to/troubleshoot.html#a-conductor-is-gone

  - name: a short takeover does not fire, and a long outage does
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_requests_total{outcome="retry",reason="takeover"}'
        values: 0+5x4 20x60
      - series: 'ironic_netboot_requests_total{outcome="retry",reason="database"}'
        values: 0+5x64
      - series: 'ironic_netboot_requests_total{outcome="retry",reason="state"}'
        values: 0+5x64
    alert_rule_test:
      - alertname: NetbootMachinesToldToWait
        eval_time: 5m
        exp_alerts: []
      - alertname: NetbootMachinesToldToWait
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, reason: database}
            exp_annotations:
              summary: "Machines keep being told to wait: database"
              runbook_url: https://manual/how-to/troubleshoot.html#machines-are-told-to-wait

  - name: Kea is down only if no listener sees it up
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_kea_up{server="k1",instance="a"}'
        values: 0x10
      - series: 'ironic_netboot_kea_up{server="k1",instance="b"}'
        values: 1x10
      - series: 'ironic_netboot_kea_up{server="k2",instance="a"}'
        values: 0x10
    alert_rule_test:
      - alertname: NetbootKeaDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, server: k2}
            exp_annotations:
              summary: "Kea at k2 is down"
              runbook_url: https://manual/how-to/troubleshoot.html#kea-is-down

  - name: Neutron is down only if no listener reaches it
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_neutron_up{instance="a"}'
        values: 0x30
      - series: 'ironic_netboot_neutron_up{instance="b"}'
        values: 1x14 0x15
    alert_rule_test:
      - alertname: NetbootNeutronDown
        eval_time: 3m
        exp_alerts: []
      - alertname: NetbootNeutronDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Neutron does not answer Ironic"
              runbook_url: https://manual/how-to/troubleshoot.html#neutron-is-down

  - name: one of two networks has no DHCP
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_neutron_dhcp_up{network="n1"}'
        values: 1x10
      - series: 'ironic_netboot_neutron_dhcp_up{network="n2"}'
        values: 0x10
    alert_rule_test:
      - alertname: NetbootNetworkWithoutDhcp
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, network: n2}
            exp_annotations:
              summary: "Neutron's network n2 has no DHCP"
              runbook_url: https://manual/how-to/troubleshoot.html#a-network-has-no-dhcp

  - name: a full pool fires, and a subnet with none does not
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_kea_pool_addresses{subnet="192.0.2.0/24"}'
        values: 100x30
      - series: 'ironic_netboot_kea_pool_assigned_addresses{subnet="192.0.2.0/24"}'
        values: 95x30
      - series: 'ironic_netboot_kea_pool_addresses{subnet="198.51.100.0/24"}'
        values: 0x30
      - series: 'ironic_netboot_kea_pool_assigned_addresses{subnet="198.51.100.0/24"}'
        values: 7x30
    alert_rule_test:
      - alertname: NetbootKeaPoolNearlyFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, subnet: 192.0.2.0/24}
            exp_annotations:
              summary: "The pools of 192.0.2.0/24 are 95% full"
              runbook_url: https://manual/how-to/troubleshoot.html#a-pool-is-nearly-full

  - name: silence is no success
    interval: 15s
    external_labels:
      netboot_manual: https://manual
    input_series:
      - series: 'ironic_netboot_survey_ok'
        values: 1x8 0x20
    alert_rule_test:
      - alertname: NetbootNoMetrics
        eval_time: 2m
        exp_alerts: []
      - alertname: NetbootNoMetrics
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No host can report on network boot"
              runbook_url: https://manual/how-to/troubleshoot.html#there-are-no-metrics
