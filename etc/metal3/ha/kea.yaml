# A Kea pair. Each server finds its partner at that one's Service, so no node is named.
apiVersion: v1
kind: Service
metadata:
  name: netboot-kea-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: netboot-kea-0}
  ports: [{port: 8004}]
  publishNotReadyAddresses: true
---
apiVersion: v1
kind: Service
metadata:
  name: netboot-kea-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: netboot-kea-1}
  ports: [{port: 8004}]
  publishNotReadyAddresses: true
---
# A drain waits until the other server is ready.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: netboot-kea
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: netboot-kea}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: netboot-kea
spec:
  replicas: 2
  serviceName: netboot-kea
  # Neither waits for the other to start.
  podManagementPolicy: Parallel
  # In an update, time to fetch the leases before the partner stops.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: netboot-kea}
  template:
    metadata:
      labels: {app.kubernetes.io/name: netboot-kea}
    spec:
      nodeSelector: {ironic-netboot: "true"}
      hostNetwork: true
      automountServiceAccountToken: false
      containers:
        - name: kea
          image: ironic-netboot-dhcp
          command: [/usr/local/bin/run-kea]
          # A host port also keeps the two pods on different nodes.
          ports: [{containerPort: 8004, hostPort: 8004}]
          readinessProbe:
            tcpSocket: {port: 8004}
          envFrom:
            - configMapRef: {name: netboot}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          volumeMounts:
            - {name: run, mountPath: /run/kea}
            - {name: leases, mountPath: /var/lib/kea}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE, NET_RAW]}
      volumes:
        - {name: run, emptyDir: {}}
        # On the node, so that the leases outlast a restart of both pods.
        - name: leases
          hostPath: {path: /var/lib/ironic-netboot-kea, type: DirectoryOrCreate}
