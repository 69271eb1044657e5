# Set the image and the endpoint. The namespace must admit pods at the "privileged" level of the
# Pod Security Standards, because of hostPID, the host path and the capabilities.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stackprof-bpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stackprof-bpf
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stackprof-bpf
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: stackprof-bpf
          image: registry.example.com/stackprof-bpf:0.1.0
          args: [record, --all, -F, "19", --max-memory, 256M, --otlp, env]
          env:
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://otel-collector:4318
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom:
                secretKeyRef: {name: stackprof-bpf, key: headers, optional: true}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: host.name=$(NODE_NAME),k8s.node.name=$(NODE_NAME)
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # Kubernetes gives capabilities to root alone.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN on nodes whose kernel.perf_event_paranoid is above 2.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, IPC_LOCK]
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' profile keeps a container out of other containers' /proc/PID.
            appArmorProfile:
              type: Unconfined
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
