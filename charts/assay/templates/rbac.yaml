{{- $watched := .Values.watchNamespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "assay.metadata" (list . "assay" "operator") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
{{ include "assay.role" (list . "assay" "") }}
  # Which pod is calling the intake.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
{{ include "assay.role" (list . "assay-runs" $watched) }}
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
{{ include "assay.role" (list . "assay" .Release.Namespace) }}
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
  {{- with .Values.existingSecret }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote . }}]
    verbs: [get]
  {{- end }}
  {{- if .Values.radiator.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [assay-credentials]
    verbs: [get, patch]
  # RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
