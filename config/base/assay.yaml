# Generated from charts/assay by `make manifests`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: assay-config
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
data:
  config.yaml: |
    radiator:
      url: http://assay-radiator.assay.svc
    runner:
      imagePullPolicy: IfNotPresent
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: assay-radiator
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: radiator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: "10Gi"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
rules:
  # Which pod is calling the intake.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: assay-runs
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [assay.run]
    resources: [testruns, sweeps, runcycles]
    verbs: [get, list, watch]
  # A round's steps, and those of rounds past the history limit.
  - apiGroups: [assay.run]
    resources: [testruns]
    verbs: [create, delete]
  - apiGroups: [assay.run]
    resources: [testruns/status, sweeps/status, runcycles/status]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # Why a Job has no pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: assay-edit
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: users
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [assay.run]
    resources: [testruns, sweeps, runcycles]
    verbs: ["get","list","watch","create","update","patch","delete","deletecollection"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: assay-view
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: users
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [assay.run]
    resources: [testruns, sweeps, runcycles]
    verbs: ["get","list","watch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: assay}
subjects:
  - {kind: ServiceAccount, name: assay, namespace: "assay"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: assay-runs
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: assay-runs}
subjects:
  - {kind: ServiceAccount, name: assay, namespace: "assay"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
  namespace: "assay"
rules:
  # The ledger and the outbox.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # The leader's label, which the intake's Service selects, and its image, which runners share.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["assay-secrets"]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [assay-credentials]
    verbs: [get, patch]
  # RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
  namespace: "assay"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: assay}
subjects:
  - {kind: ServiceAccount, name: assay, namespace: "assay"}
---
apiVersion: v1
kind: Service
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
spec:
  selector:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    assay.run/leader: "true"
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: assay-radiator
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: radiator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
spec:
  selector:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: radiator
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: assay
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: operator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
spec:
  replicas: 1
  # A new pod stands by until the leader stops. Runner pods carry on, and wait for it to take over.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: assay
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: assay
    spec:
      serviceAccountName: assay
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: assay
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          args:
            - operator
            - --listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:9090
            - --log-format=json
            - --log-level=info
            - --config=/etc/assay/config.yaml
            - --intake-url=http://assay.assay.svc
            - --existing-secret=assay-secrets
            - --generated-secret=assay-credentials
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          image: "localhost/assay:dev"
          imagePullPolicy: IfNotPresent
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 20
            failureThreshold: 6
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          volumeMounts:
            # As a folder, so that the kubelet passes changes on.
            - {name: config, mountPath: /etc/assay, readOnly: true}
      volumes:
        - name: config
          configMap: {name: assay-config}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: assay-radiator
  labels:
    app.kubernetes.io/name: assay
    app.kubernetes.io/component: radiator
    app.kubernetes.io/version: "0.1.0"
  namespace: assay
spec:
  replicas: 1
  # A database on a volume has one owner. The outbox holds results in the meantime.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: assay
      app.kubernetes.io/component: radiator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: radiator
        app.kubernetes.io/name: assay
    spec:
      # Left out, it would keep the value that it had while the library was on.
      serviceAccountName: default
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: radiator
          args:
            - radiator
            - serve
            - --listen=0.0.0.0:8080
            - --log-format=json
            - --log-level=info
            - --secrets-dir=/secrets/existing
            - --secrets-dir=/secrets/generated
          env:
            - name: RADIATOR_DATABASE_URL
              value: sqlite:///data/radiator.db
          ports:
            - {name: http, containerPort: 8080}
          image: "localhost/assay:dev"
          imagePullPolicy: IfNotPresent
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 20
            failureThreshold: 6
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: generated, mountPath: /secrets/generated, readOnly: true}
            - {name: existing, mountPath: /secrets/existing, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: assay-radiator}
        # The pod waits here until the operator has made this Secret.
        - name: generated
          secret: {secretName: assay-credentials}
        - name: existing
          secret:
            secretName: "assay-secrets"
            optional: true
            # The radiator has no use for Slack's credentials.
            items:
              - {key: RADIATOR_TOKEN, path: RADIATOR_TOKEN}
              - {key: RADIATOR_API_TOKEN, path: RADIATOR_API_TOKEN}
              - {key: RADIATOR_USERNAME, path: RADIATOR_USERNAME}
              - {key: RADIATOR_PASSWORD, path: RADIATOR_PASSWORD}
              - {key: RADIATOR_SESSION_SECRET, path: RADIATOR_SESSION_SECRET}
