{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "approvebot.metadata" . | nindent 2 }}
data:
  config.yml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- end }}
