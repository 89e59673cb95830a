# ../ha with iPXE over TLS. Change the image and the virtual IP.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../ha]
images:
  # The name is the one that ../ha gives the image.
  - name: registry.example/ironic-netboot
    newName: registry.example/ironic-netboot-tls
    newTag: 38.0-1
configMapGenerator:
  - {name: netboot, behavior: merge, literals: [IPXE_TLS=true]}
patches:
  - target: {kind: Ironic}
    patch: |
      - {op: replace, path: /spec/images/ironic, value: "registry.example/ironic-netboot-tls:38.0-1"}
      - {op: test, path: /spec/extraConfig/0/name, value: ipxe_config_api_root_url}
      - {op: replace, path: /spec/extraConfig/0/value, value: "https://192.0.2.5:6386"}
      - {op: test, path: /spec/extraConfig/1/name, value: ipxe_fallback_script}
      - {op: replace, path: /spec/extraConfig/1/value, value: "https://192.0.2.5:8084/inspector.ipxe"}
      # Relative URLs in scripts lead here, and the plain port now answers 403.
      - {op: add, path: /spec/extraConfig/-, value: {group: deploy, name: http_url, value: "https://$my_ip:8084"}}
      - {op: add, path: /spec/extraConfig/-, value: {group: netboot, name: use_ssl, value: "true"}}
      - {op: add, path: /spec/extraConfig/-, value: {group: netboot, name: cert_file, value: /certs/ipxe/tls.crt}}
      - {op: add, path: /spec/extraConfig/-, value: {group: netboot, name: key_file, value: /certs/ipxe/tls.key}}
      # The operator's probes ask the plain port for this file, and would never pass.
      - op: add
        path: /spec/overrides
        value:
          httpdLivenessProbe:
            exec:
              command: [curl, -sSfkI, -o, /dev/null, "https://127.0.0.1:8084/images/ironic-python-agent.kernel"]
          httpdReadinessProbe:
            exec:
              command: [curl, -sSfkI, -o, /dev/null, "https://127.0.0.1:8084/images/ironic-python-agent.kernel"]
