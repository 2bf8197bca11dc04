keda:
  enabled: true
laravel:
  existingSecret: app-env
  configCache:
    image: registry.example.com/shop:1.0.0
    securityContext: {runAsUser: 33}
