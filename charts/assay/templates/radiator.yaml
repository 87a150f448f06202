{{- if .Values.radiator.enabled }}
{{- $persistence := .Values.radiator.persistence }}
{{- $database := .Values.radiator.database }}
{{- $hasData := ne $database "external" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "assay.metadata" (list . "assay-radiator" "radiator") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: 1
  # A database on a volume has one owner. The outbox holds results in the meantime.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "assay.selector" "radiator" | nindent 6 }}
  template:
    metadata:
      {{- include "assay.podMetadata" (list "radiator" .Values.radiator) | nindent 6 }}
    spec:
      {{- if .Values.radiator.library.enabled }}
      serviceAccountName: assay-library
      {{- else }}
      # Left out, it would keep the value that it had while the library was on.
      serviceAccountName: default
      automountServiceAccountToken: false
      {{- end }}
      {{- include "assay.pod" (list . .Values.radiator) | nindent 6 }}
      {{- if eq $database "postgres" }}
      initContainers:
        - {{ include "assay.postgres" .Values.radiator.postgres | indent 10 | trim }}
      {{- end }}
      containers:
        - name: radiator
          args:
            - radiator
            - serve
            - --listen=0.0.0.0:8080
            - --log-format={{ .Values.logFormat }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.existingSecret }}
            - --secrets-dir=/secrets/existing
            {{- end }}
            - --secrets-dir=/secrets/generated
            {{- if .Values.radiator.library.enabled }}
            {{- include "assay.libraryArgs" . | nindent 12 }}
            {{- end }}
          env:
            - name: RADIATOR_DATABASE_URL
              {{- if eq $database "sqlite" }}
              value: sqlite:///data/radiator.db
              {{- else if eq $database "postgres" }}
              value: postgres://radiator@localhost/postgres?host=/socket
              {{- else }}
              valueFrom:
                secretKeyRef:
                  name: {{ required "radiator.database: external needs an existingSecret with the key RADIATOR_DATABASE_URL" .Values.existingSecret | quote }}
                  key: RADIATOR_DATABASE_URL
              {{- end }}
            {{- range $name, $value := .Values.radiator.env }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "assay.container" (list . .Values.radiator) | nindent 10 }}
          volumeMounts:
            {{- if eq $database "sqlite" }}
            - {name: data, mountPath: /data}
            {{- else if eq $database "postgres" }}
            - {name: socket, mountPath: /socket}
            {{- end }}
            - {name: generated, mountPath: /secrets/generated, readOnly: true}
            {{- if .Values.existingSecret }}
            - {name: existing, mountPath: /secrets/existing, readOnly: true}
            {{- end }}
      volumes:
        {{- if $hasData }}
        - name: data
          {{- if $persistence.enabled }}
          persistentVolumeClaim: {claimName: assay-radiator}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- if eq $database "postgres" }}
        - {name: socket, emptyDir: {}}
        {{- end }}
        # The pod waits here until the operator has made this Secret.
        - name: generated
          secret: {secretName: assay-credentials}
        {{- with .Values.existingSecret }}
        - name: existing
          secret:
            secretName: {{ quote . }}
            optional: true
            # The radiator has no use for Slack's credentials.
            items:
              {{- range list "TOKEN" "API_TOKEN" "USERNAME" "PASSWORD" "SESSION_SECRET" }}
              - {key: RADIATOR_{{ . }}, path: RADIATOR_{{ . }}}
              {{- end }}
        {{- end }}
---
{{ include "assay.service" (list . "assay-radiator" "radiator") }}
{{- if and $hasData $persistence.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "assay.metadata" (list . "assay-radiator" "radiator") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
  annotations:
    {{- include "assay.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $persistence.size }}}
{{- end }}
{{- end }}
