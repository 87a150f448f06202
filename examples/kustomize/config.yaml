radiator:
  url: http://assay-radiator.assay.svc
  publicUrl: https://radiator.example.org
environments:
  prod:
    namespaces: [release]
