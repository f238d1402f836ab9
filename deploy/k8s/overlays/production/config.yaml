endpoints: {}
#  vllm:
#    base_url: http://vllm.models:8000/v1
#    api_key_env: VLLM_API_KEY  # a key of the Secret sluicegate-providers
#    concurrency: 256

webhooks: []
#  - url: https://releases.example.com/hooks/sluicegate
#    secret_env: RELEASES_WEBHOOK_SECRET  # a key of the Secret sluicegate-webhooks
