{{- define "approvebot.name" -}}
{{- ternary .Release.Name (printf "%s-approvebot" .Release.Name) (contains "approvebot" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "approvebot.selector" -}}
app.kubernetes.io/name: approvebot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "approvebot.metadata" -}}
name: {{ include "approvebot.name" . }}
labels:
  {{- include "approvebot.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
