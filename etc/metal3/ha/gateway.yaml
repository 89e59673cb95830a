# TFTP and the virtual IP, beside each Ironic pod. They are not in spec.overrides: the
# operator adds those containers to its database jobs too, which would then never end.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: netboot-gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: netboot-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: netboot-gateway}
    spec:
      nodeSelector: {ironic-netboot: "true"}
      hostNetwork: true
      automountServiceAccountToken: false
      containers:
        # Without DHCP_RANGE, Metal3's dnsmasq serves only its loaders.
        - name: tftp
          image: ironic-netboot
          command: [/bin/rundnsmasq]
          envFrom:
            - configMapRef: {name: netboot}
          securityContext:
            runAsUser: 997
            runAsGroup: 994
            # The image gives the program these three, and it cannot start with fewer.
            allowPrivilegeEscalation: true
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_BIND_SERVICE, NET_RAW]}
        - name: keepalived
          image: ironic-netboot-dhcp
          command: [/usr/local/bin/run-keepalived]
          envFrom:
            - configMapRef: {name: netboot}
          securityContext:
            allowPrivilegeEscalation: false
            # It sets the groups of each check that it runs.
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW, SETGID]}
