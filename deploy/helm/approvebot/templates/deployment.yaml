{{- $sqlite := not .Values.postgres.existingSecret }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "SQLite takes one replica; set postgres.existingSecret to run more" }}
{{- end }}
{{- range tuple "APPROVEBOT_LISTEN" "APPROVEBOT_DATABASE" "APPROVEBOT_CONFIG" }}
{{- if hasKey $.Values.env . }}
{{- fail (printf "the chart sets %s itself; remove it from env" .) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "approvebot.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A SQLite file takes one process, so there the old pod must go first.
    type: {{ ternary "Recreate" "RollingUpdate" $sqlite }}
  selector:
    matchLabels:
      {{- include "approvebot.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "approvebot.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service called approvebot would otherwise add APPROVEBOT_ variables of its own.
      enableServiceLinks: false
      # Time for a merge in progress to finish.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: approvebot
          image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ required "set image.tag" .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - secretRef:
                name: {{ required "set existingSecret to the Secret with the App's credentials" .Values.existingSecret | quote }}
          env:
            - {name: APPROVEBOT_LISTEN, value: "0.0.0.0:8080"}
            - name: APPROVEBOT_DATABASE
              {{- if $sqlite }}
              value: /data/approvebot.db
              {{- else }}
              valueFrom:
                secretKeyRef: {name: {{ .Values.postgres.existingSecret | quote }}, key: {{ .Values.postgres.key | quote }}}
              {{- end }}
            {{- if .Values.config }}
            - {name: APPROVEBOT_CONFIG, value: /etc/approvebot/config.yml}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            {{- /* Helm reads numbers as floats, which it would print as 1e+06. */}}
            - {name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          # The server listens only after it has checked and migrated the database.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $sqlite }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if .Values.config }}
            - {name: config, mountPath: /etc/approvebot, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $sqlite }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "approvebot.name" .) }}
        {{- end }}
        {{- if .Values.config }}
        - name: config
          configMap:
            name: {{ include "approvebot.name" . }}
        {{- end }}
      {{- range $key := tuple "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
