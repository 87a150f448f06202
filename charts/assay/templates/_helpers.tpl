{{/*
Names do not depend on the release. Two operators would keep two ledgers and let runs overlap,
so a second release must collide with the first.
*/}}

{{/* Called with a component's name. */}}
{{- define "assay.selector" -}}
app.kubernetes.io/name: assay
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Called with (list $ name component). */}}
{{- define "assay.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
labels:
  {{- include "assay.selector" (index . 2) | nindent 2 }}
  app.kubernetes.io/instance: {{ $root.Release.Name }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* Annotations under which Helm, Argo CD and Flux leave an object behind. */}}
{{- define "assay.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* The administrator's config, over what follows from the other values. */}}
{{- define "assay.config" -}}
{{- $runner := dict "imagePullPolicy" .Values.image.pullPolicy }}
{{- with .Values.image.pullSecrets }}
{{- $_ := set $runner "imagePullSecrets" . }}
{{- end }}
{{- $config := dict "runner" $runner }}
{{- $environments := .Values.config.environments | default dict }}
{{- range $name, $environment := $environments }}
{{- range ($environment | default dict).sharesLoadWith }}
{{- if not (has . (concat (list "dev" "ci" "test" "prod") (keys $environments))) }}
{{- fail (printf "config.environments.%s.sharesLoadWith: there is no environment %s" $name .) }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.radiator.enabled }}
{{- $_ := set $config "radiator" (dict "url" (printf "http://assay-radiator.%s.svc" .Release.Namespace)) }}
{{- with .Values.radiator.ingress.host }}
{{- $_ := set $config.radiator "publicUrl" (print "https://" .) }}
{{- end }}
{{- end }}
{{- range $key, $value := .Values.config }}
{{- if not (kindIs "invalid" $value) }}
{{- $config = mergeOverwrite $config (dict $key $value) }}
{{- end }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* What the two pods have in common. Called with (list $ component's values). */}}
{{- define "assay.pod" -}}
{{- $values := index . 1 -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with (index . 0).Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Called with (list component's name, component's values). */}}
{{- define "assay.podMetadata" -}}
labels:
  {{- merge (include "assay.selector" (index . 0) | fromYaml) (index . 1).podLabels | toYaml | nindent 2 }}
{{- with (index . 1).podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* What the two containers of Assay's image have in common. Called with (list $ component's values). */}}
{{- define "assay.container" -}}
{{- $root := index . 0 -}}
image: "{{ $root.Values.image.repository }}:{{ $root.Values.image.tag }}"
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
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
{{ include "assay.restricted" (index . 1) }}
{{- end }}

{{/* What every container has. Called with its values. */}}
{{- define "assay.restricted" -}}
resources: {{ toJson .resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  {{- with .runAsUser }}
  runAsUser: {{ int . }}
  {{- end }}
{{- end }}

{{/* Called with (list $ name component). */}}
{{- define "assay.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "assay.metadata" . | nindent 2 }}
  namespace: {{ (index . 0).Release.Namespace }}
spec:
  selector:
    {{- include "assay.selector" (index . 2) | nindent 4 }}
    {{- if eq (index . 2) "operator" }}
    assay.run/leader: "true"
    {{- end }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}

{{/*
A binding to the operator, then its role as far as the rules. Called with (list $ name namespace),
where an empty namespace is the whole cluster.
*/}}
{{- define "assay.role" -}}
{{- $root := index . 0 -}}
{{- $name := index . 1 -}}
{{- $kind := index . 2 | empty | ternary "ClusterRole" "Role" -}}
{{- $metadata := include "assay.metadata" (list $root $name "operator") -}}
{{- with index . 2 }}{{ $metadata = printf "%s\nnamespace: %q" $metadata . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: assay, namespace: {{ quote $root.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
{{- end }}
