# takibi's agent on every node. Put the image that `./dev package` makes in a registry of yours,
# name it below, and then: kubectl apply -f takibi-agent.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: takibi
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: takibi-agent
  namespace: takibi
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: takibi-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: takibi-agent
    spec:
      # It sees every process, and through the first one the node's files that name the pods. It
      # never talks to the API server.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/takibi:VERSION
          args:
            - agent
            - --dir=/var/lib/takibi
            - --label=host=$(NODE_NAME)
            # - --push=http://pyroscope.pyroscope:4040
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: 20m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The runtime's profile would hide the processes that are outside containers.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              add:
                # To sample. SYS_ADMIN can go where kernel.perf_event_paranoid is 2 or less, and
                # the runtime's seccomp profile knows the other two.
                - BPF
                - PERFMON
                - SYS_ADMIN
                # To read the memory and the binaries of other users' programs.
                - SYS_PTRACE
                - DAC_READ_SEARCH
                # To open a program's debug files with no more rights than its own.
                - SETUID
                - SETGID
          volumeMounts:
            - name: recordings
              mountPath: /var/lib/takibi
            - name: scratch
              mountPath: /var/tmp
      volumes:
        # Not the systemd unit's folder, which belongs to another user.
        - name: recordings
          hostPath:
            path: /var/lib/takibi-agent
            type: DirectoryOrCreate
        - name: scratch
          emptyDir: {}
