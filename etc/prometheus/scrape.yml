# A whole prometheus.yml for one site. To add to your own, copy the three parts.
global:
  external_labels:
    # Where you publish the manual. Each alert's runbook_url begins with it.
    netboot_manual: https://docs.example.com/ironic-netboot

rule_files:
  - rules.yml

scrape_configs:
  - job_name: ironic-netboot
    scrape_interval: 15s
    # Each listener's [netboot]metrics_host_ip and metrics_port.
    static_configs:
      - targets: ["127.0.0.1:9386"]
