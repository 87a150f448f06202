# Assay's built-in configuration. The chart's `config` value, or `--config FILE`,
# merges into it field by field. See docs/configuration.md.
environments:
  dev:
    viewer: https://arax.ci.transltr.io
    hosts: ["*.dev.transltr.io", ars-dev.transltr.io]
    registry: https://smart-api.info
    maturity: development
    nodeNormalizer: https://nodenormalization-sri.renci.org/1.4
  ci:
    viewer: https://arax.ci.transltr.io
    hosts: ["*.ci.transltr.io"]
    registry: https://smart-api.info
    maturity: staging
    nodeNormalizer: https://nodenorm-es.ci.transltr.io
  test:
    viewer: https://arax.test.transltr.io
    hosts: ["*.test.transltr.io"]
    registry: https://smart-api.info
    maturity: testing
    nodeNormalizer: https://nodenorm-es.test.transltr.io
  prod:
    viewer: https://arax.transltr.io
    hosts: ["*.transltr.io"]
    registry: https://smart-api.info
    maturity: production
    nodeNormalizer: https://nodenorm-es.transltr.io

suites:
  url: https://github.com/NCATSTranslator/Tests/archive/refs/heads/main.zip
  hosts: []

radiator: {}

runner:
  startDeadline: 10m
  # Nothing is retried, so a node must not be scaled away under a run.
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  # A generator that waits for the CPU measures its own delay, so it has a share and no limit.
  loadResources:
    requests: {cpu: "1", memory: 128Mi}
    limits: {memory: 512Mi}
