image:
  # No image is published. Build the Dockerfile, and push it to your own registry.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The name of a Secret whose keys are APPROVEBOT_ variables. It needs APPROVEBOT_APP_ID,
# APPROVEBOT_PRIVATE_KEY and APPROVEBOT_WEBHOOK_SECRET. The chart never holds a secret itself.
existingSecret: ""

# Variables that are not secret, such as APPROVEBOT_ACMM_LEVEL and APPROVEBOT_PUBLIC_URL. They override the Secret's.
env: {}

# The server's YAML: owners, floors, agents and targets.
config: {}

# More than one needs PostgreSQL.
replicas: 1

# A Secret that holds a postgres:// URL. Without one, the database is SQLite on a volume.
postgres:
  existingSecret: ""
  key: url

# The volume for SQLite. It needs working file locks, so not NFS. Uninstalling keeps it.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

service:
  type: ClusterIP
  port: 80

# GitHub must reach /api/github/hook over HTTPS.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
