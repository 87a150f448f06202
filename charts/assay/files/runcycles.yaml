apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runcycles.assay.run
spec:
  group: assay.run
  names:
    categories:
    - assay
    kind: RunCycle
    plural: runcycles
    shortNames:
    - cycle
    singular: runcycle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.step
      name: Step
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .status.conditions[?(@.type=='Executed')].status
      name: Executed
      type: string
    - jsonPath: .status.conditions[?(@.type=='Passed')].status
      name: Passed
      type: string
    - jsonPath: .status.conditions[?(@.type=='Reported')].status
      name: Reported
      priority: 1
      type: string
    - jsonPath: .status.nextRun
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'A RunCycle runs several suites or programs against one environment, one after another. Each step gets a TestRun, and every one runs even if an earlier one failed. Without a schedule it runs once per spec: an edit starts a new round.'
        properties:
          spec:
            description: The steps to run, and the environment to run them against.
            properties:
              environment:
                description: 'The environment to test: dev, ci, test, prod, or one that the administrator has configured.'
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: must be 1 to 63 letters, digits, '-', '_' or '.', starting with a letter or digit
                  rule: self.size() <= 63 && self.matches(r'^([A-Za-z0-9][A-Za-z0-9_.-]*)$')
              expect:
                description: 'What it takes to pass. Default: no test fails, and no checkpoint is missed.'
                nullable: true
                properties:
                  maxRegressions:
                    description: How many tests may stop passing, counted against the last run that passed with this field set.
                    format: int32
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - message: must be from 0 to 1000000
                      rule: self >= 0 && self <= 1000000
                  minPassRate:
                    description: The share of the tests that must pass, from 0 to 1. Skipped tests do not count.
                    format: double
                    nullable: true
                    type: number
                    x-kubernetes-validations:
                    - message: 'must be from 0 to 1: write 80% as 0.8'
                      rule: self >= 0.0 && self <= 1.0
                type: object
                x-kubernetes-validations:
                - message: set minPassRate, maxRegressions or both
                  rule: has(self.minPassRate) || has(self.maxRegressions)
              gate:
                description: 'What Ready means: Executed (the run happened) or Passed (it also met `expect`). Default: Executed.'
                enum:
                - Executed
                - Passed
                - null
                nullable: true
                type: string
              historyLimit:
                description: 'How many earlier rounds keep their TestRuns, and with them their pods'' logs. Default: 3.'
                format: int32
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: must be from 0 to 100
                  rule: self >= 0 && self <= 100
              priority:
                description: 'Higher goes first in the queue, from -1000 to 1000. A run that has started is never interrupted. Default: 0.'
                format: int32
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: must be from -1000 to 1000
                  rule: self >= -1000 && self <= 1000
              queueTimeout:
                description: 'How long a run may wait in the queue before it fails. Default: 24h.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 168h, such as 90s, 45m or 1h30m
                  rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')
              report:
                description: 'False tells nobody: the results go neither to the radiator nor to Slack. Default: true.'
                nullable: true
                type: boolean
              revision:
                description: 'What is under test, such as v1.4.2. It is free text: a pipeline changes it to test again.'
                maxLength: 200
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be one line of up to 200 characters
                  rule: self.size() <= 200 && self.matches(r'^([^\x00-\x1f\x7f]*)$')
              schedule:
                description: 'When to start a round, in cron''s five fields: "52 1 * * 2" is Tuesdays at 01:52. Default: one round for each spec.'
                maxLength: 128
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be cron's minute, hour, day, month and weekday, such as "52 1 * * 2", or a name such as @weekly
                  rule: self.size() <= 128 && self.matches(r'^((?i) *(@(yearly|annually|monthly|weekly|daily|hourly)|([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?(,([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)* +([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)* +([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)* +([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)* +([*?]|(0?[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0?[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*?]|(0?[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0?[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*) *)$')
              startingDeadline:
                description: 'How late a round may start after its slot. A slot that is older is missed, and announced. Default: 6h.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 168h, such as 90s, 45m or 1h30m
                  rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')
              steps:
                description: What to run, in order.
                items:
                  description: One suite or program against one target.
                  properties:
                    expect:
                      description: 'What it takes for this step to pass. Default: the RunCycle''s expect.'
                      nullable: true
                      properties:
                        maxRegressions:
                          description: How many tests may stop passing, counted against the last run that passed with this field set.
                          format: int32
                          nullable: true
                          type: integer
                          x-kubernetes-validations:
                          - message: must be from 0 to 1000000
                            rule: self >= 0 && self <= 1000000
                        minPassRate:
                          description: The share of the tests that must pass, from 0 to 1. Skipped tests do not count.
                          format: double
                          nullable: true
                          type: number
                          x-kubernetes-validations:
                          - message: 'must be from 0 to 1: write 80% as 0.8'
                            rule: self >= 0.0 && self <= 1.0
                      type: object
                      x-kubernetes-validations:
                      - message: set minPassRate, maxRegressions or both
                        rule: has(self.minPassRate) || has(self.maxRegressions)
                    golden:
                      description: Tests that compare their output with stored files.
                      nullable: true
                      properties:
                        from:
                          description: The suites, golden files and scripts, unless they are in the image.
                          nullable: true
                          properties:
                            configMap:
                              description: A ConfigMap in this namespace. Each key becomes an executable, read-only file.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: 'must be a ConfigMap''s name: lower-case letters, digits, ''-'' or ''.'''
                                rule: self.size() <= 253 && self.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)$')
                          required:
                          - configMap
                          type: object
                        image:
                          description: The image to run the tests in, which the administrator must have allowed. Required in a cluster, and ignored outside one.
                          maxLength: 512
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be an image, such as python:3.13-slim
                            rule: self.size() <= 512 && self.matches(r'^([A-Za-z0-9][A-Za-z0-9_.:@-]*(/[A-Za-z0-9][A-Za-z0-9_.:@-]*)*)$')
                        name:
                          description: 'What its results are filed under, such as invoices. Default: the name of the step, or of the TestRun or Sweep.'
                          maxLength: 200
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be up to 200 letters, digits, '-', '_', '.' or '/', such as e2e/login
                            rule: self.size() <= 200 && self.matches(r'^([A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*)$')
                        path:
                          description: 'An .ibtest file, or a folder to search for them. Default: the ConfigMap''s files, or else the image''s working directory.'
                          maxLength: 1024
                          nullable: true
                          type: string
                        secrets:
                          description: Secrets in this namespace whose keys become environment variables, such as INSTABASE_TOKEN. The administrator must have listed them.
                          items:
                            type: string
                          maxItems: 8
                          type: array
                        select:
                          description: 'What to run: folders and suites under `path`, tests by name, or `suite::test`. Default: every test.'
                          items:
                            maxLength: 512
                            type: string
                          maxItems: 256
                          type: array
                      type: object
                    name:
                      description: The step's name in status and in its TestRun's name, such as acceptance.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be 1 to 63 letters, digits, '-', '_' or '.', starting with a letter or digit
                        rule: self.size() <= 63 && self.matches(r'^([A-Za-z0-9][A-Za-z0-9_.-]*)$')
                    program:
                      description: A test program of your own to run.
                      nullable: true
                      properties:
                        command:
                          description: The program and its arguments, with no shell. It reads one JSON document from stdin, and writes its scores to stdout as JSON.
                          items:
                            type: string
                          type: array
                          x-kubernetes-validations:
                          - message: must have 1 to 256 entries
                            rule: self.size() >= 1 && self.size() <= 256
                        from:
                          description: 'Files for its working directory. Default: it runs in the image''s.'
                          nullable: true
                          properties:
                            configMap:
                              description: A ConfigMap in this namespace. Each key becomes an executable, read-only file.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: 'must be a ConfigMap''s name: lower-case letters, digits, ''-'' or ''.'''
                                rule: self.size() <= 253 && self.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)$')
                          required:
                          - configMap
                          type: object
                        image:
                          description: The image to run it in, which the administrator must have allowed. Required in a cluster, and ignored outside one.
                          maxLength: 512
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be an image, such as python:3.13-slim
                            rule: self.size() <= 512 && self.matches(r'^([A-Za-z0-9][A-Za-z0-9_.:@-]*(/[A-Za-z0-9][A-Za-z0-9_.:@-]*)*)$')
                        name:
                          description: 'What its results are filed under, such as e2e/login. Default: the name of the step, or of the TestRun or Sweep.'
                          maxLength: 200
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be up to 200 letters, digits, '-', '_', '.' or '/', such as e2e/login
                            rule: self.size() <= 200 && self.matches(r'^([A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*)$')
                        secrets:
                          description: Secrets in this namespace whose keys become its environment variables. The administrator must have listed them.
                          items:
                            type: string
                          maxItems: 8
                          type: array
                        values:
                          description: Keys to add to the document on its stdin, or to replace in it.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - command
                      type: object
                    suite:
                      description: A Translator test suite to run.
                      nullable: true
                      properties:
                        concurrency:
                          description: 'How many queries may be in flight at once. Default: 4.'
                          format: int32
                          nullable: true
                          type: integer
                          x-kubernetes-validations:
                          - message: must be from 1 to 64
                            rule: self >= 1 && self <= 64
                        from:
                          description: 'Where the suite is. Default: the zip archive that the administrator has configured.'
                          nullable: true
                          properties:
                            bundled:
                              description: 'Use a suite that ships with Assay: local_acceptance, local_pathfinder or local_performance.'
                              nullable: true
                              type: boolean
                            configMap:
                              description: A ConfigMap in this namespace with the key `<name>.json` or `<name>.json.gz`.
                              maxLength: 253
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: 'must be a ConfigMap''s name: lower-case letters, digits, ''-'' or ''.'''
                                rule: self.size() <= 253 && self.matches(r'^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)$')
                            url:
                              description: A zip archive that holds `test_suites/<name>.json`, on a host that the administrator allows.
                              maxLength: 512
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: must be an http:// or https:// address without a password or a query
                                rule: self.size() <= 512 && self.matches(r'^(https?://[^/?#@\s]+(/[^?#\s]*)?)$')
                          type: object
                          x-kubernetes-validations:
                          - message: 'set exactly one of configMap, url and bundled: true'
                            rule: '(has(self.configMap) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.bundled) && self.bundled ? 1 : 0) == 1'
                        includeSkipped:
                          description: 'Also run the cases and assets that the suite marks with `skip`. Default: false.'
                          nullable: true
                          type: boolean
                        name:
                          description: The suite's file name without `.json`, such as sprint_6_tests.
                          maxLength: 200
                          type: string
                          x-kubernetes-validations:
                          - message: must be the suite's file name without .json, such as sprint_6_tests
                            rule: self.size() <= 200 && self.matches(r'^([A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*)$')
                        performance:
                          description: 'How the suite''s load tests (its QuantitativeTest cases) run. Default: the standard ramp for the target''s layer.'
                          nullable: true
                          properties:
                            checkpoints:
                              description: 'What the run must meet to pass. Without any, Passed is Unknown. Default: those of the mixed profile (30, 45 and 60 users) that have a stage, and none for other profiles.'
                              items:
                                description: Limits that one stage must stay within.
                                properties:
                                  goal:
                                    description: What meeting it shows, for the report.
                                    maxLength: 200
                                    nullable: true
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be one line of up to 200 characters
                                      rule: self.size() <= 200 && self.matches(r'^(.*)$')
                                  ignoreLatency:
                                    description: 'Judge errors alone. Default: false.'
                                    nullable: true
                                    type: boolean
                                  maxErrorRate:
                                    description: 'Default: the test''s maxErrorRate.'
                                    format: double
                                    nullable: true
                                    type: number
                                    x-kubernetes-validations:
                                    - message: must be from 0 to 1, such as 0.01 for 1%
                                      rule: double(self) >= 0.0 && double(self) <= 1.0
                                  p99Slo:
                                    description: 'Default: the test''s p99Slo.'
                                    maxLength: 24
                                    nullable: true
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration from 1ms to 24h, such as 1500ms, 90s or 5m
                                      rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('24h')
                                  users:
                                    description: 'The stage to judge: the last one with this many users.'
                                    format: int32
                                    type: integer
                                    x-kubernetes-validations:
                                    - message: must be from 1 to 1000
                                      rule: self >= 1 && self <= 1000
                                required:
                                - users
                                type: object
                                x-kubernetes-validations:
                                - message: set p99Slo or ignoreLatency, not both
                                  rule: '!has(self.p99Slo) || !has(self.ignoreLatency) || !self.ignoreLatency'
                              maxItems: 32
                              nullable: true
                              type: array
                              x-kubernetes-validations:
                              - message: must have 0 to 32 entries
                                rule: self.size() >= 0 && self.size() <= 32
                            cooldown:
                              description: 'The least time from the end of one stage''s hold to the start of the next, such as 2m. Default: that of the layer and profile.'
                              maxLength: 24
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration from 0s to 24h, such as 1500ms, 90s or 5m
                                rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('24h')
                            maxErrorRate:
                              description: 'The share of a passing stage''s queries that may fail, from 0 to 1. Default: 0.01.'
                              format: double
                              nullable: true
                              type: number
                              x-kubernetes-validations:
                              - message: must be from 0 to 1, such as 0.01 for 1%
                                rule: double(self) >= 0.0 && double(self) <= 1.0
                            p99Slo:
                              description: 'The time within which 99% of a passing stage''s queries end, such as 5m. Default: that of the layer and profile.'
                              maxLength: 24
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration from 1ms to 24h, such as 1500ms, 90s or 5m
                                rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('24h')
                            profile:
                              description: 'Which queries to send: default (the layer''s own), mixed (two inferred users to one pathfinder user, with checkpoints) or pathfinder. Default: what the case''s test_runner_settings name, else default.'
                              enum:
                              - default
                              - mixed
                              - pathfinder
                              - null
                              nullable: true
                              type: string
                            ramp:
                              description: 'standard runs every stage. adaptive searches for the knee, from the lightest stage''s users up to the heaviest''s, in about half the time. Default: standard.'
                              enum:
                              - standard
                              - adaptive
                              - null
                              nullable: true
                              type: string
                            seed:
                              description: 'Decides the order in which queries are drawn. Default: 0.'
                              format: int64
                              nullable: true
                              type: integer
                              x-kubernetes-validations:
                              - message: must be 0 or more
                                rule: self >= 0
                            stages:
                              description: 'The steps of the ramp, in order. Default: those of the layer and profile.'
                              items:
                                description: A number of users, each of whom sends a query as soon as the last one has ended.
                                properties:
                                  hold:
                                    description: How long queries are started for, such as 5m. Those in flight at its end are waited for.
                                    maxLength: 24
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration from 100ms to 24h, such as 1500ms, 90s or 5m
                                      rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')
                                  spawnRate:
                                    description: 'How many users start each second. Default: 5, or enough to start them all in a tenth of the hold.'
                                    format: double
                                    nullable: true
                                    type: number
                                    x-kubernetes-validations:
                                    - message: must be at least 0.001
                                      rule: double(self) >= 0.001
                                  users:
                                    description: How many queries are in flight at once.
                                    format: int32
                                    type: integer
                                    x-kubernetes-validations:
                                    - message: must be from 1 to 1000
                                      rule: self >= 1 && self <= 1000
                                required:
                                - hold
                                - users
                                type: object
                              maxItems: 32
                              nullable: true
                              type: array
                              x-kubernetes-validations:
                              - message: must have 1 to 32 entries
                                rule: self.size() >= 1 && self.size() <= 32
                            timeout:
                              description: 'When one query is abandoned. It must be longer than every p99Slo. Default: that of the layer and profile, or a third longer than the longest p99Slo if that reaches it.'
                              maxLength: 24
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration from 1ms to 24h, such as 1500ms, 90s or 5m
                                rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('24h')
                          type: object
                          x-kubernetes-validations:
                          - message: the adaptive ramp chooses its own stages, so it cannot have checkpoints
                            rule: '!has(self.ramp) || self.ramp != ''adaptive'' || !has(self.checkpoints) || self.checkpoints.size() == 0'
                        queryParameters:
                          description: 'Sent with every query: timeout (seconds), log_level (ERROR, WARNING, INFO or DEBUG), bypass_cache (true or false), and any that the service defines. TRAPI 1.6 carries only log_level and bypass_cache.'
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        queryType:
                          description: 'Run only the assets of one kind: MVP1 (what treats a disease) or MVP2 (which chemicals affect which genes). Default: all, pathfinder included.'
                          enum:
                          - MVP1
                          - MVP2
                          - null
                          nullable: true
                          type: string
                        trapiVersion:
                          description: 'The TRAPI version in which queries are written: 1.6.x, 2.0.x, or auto for the newest that the target is registered with. Default: auto.'
                          maxLength: 32
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be a TRAPI 1.6 or 2.0 version, such as 2.0.0, or auto
                            rule: self.size() <= 32 && self.matches(r'^(auto|(1[.]6|2[.]0)([.][0-9A-Za-z.-]+)?)$')
                      required:
                      - name
                      type: object
                    target:
                      description: 'The service to query. Default: the environment''s ARS.'
                      nullable: true
                      properties:
                        name:
                          description: '`ars`, or an ARA''s name such as `aragorn`. The `infores:` prefix is optional.'
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a service''s name, such as ars or aragorn: up to 63 letters, digits, ''-'', ''_'' or ''.'''
                            rule: self.size() <= 63 && self.matches(r'^((infores:)?[A-Za-z0-9][A-Za-z0-9_.-]*)$')
                        url:
                          description: 'Where the service listens: one of the environment''s hosts, or a Service in this namespace. Default: the address that the environment has for this name.'
                          maxLength: 512
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: must be an http:// or https:// address without a password or a query
                            rule: self.size() <= 512 && self.matches(r'^(https?://[^/?#@\s]+(/[^?#\s]*)?)$')
                      required:
                      - name
                      type: object
                    timeLimit:
                      description: 'How long this step may take. Default: the RunCycle''s timeLimit.'
                      maxLength: 24
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 168h, such as 90s, 45m or 1h30m
                        rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of suite, golden, program
                    rule: '(has(self.suite) ? 1 : 0) + (has(self.golden) ? 1 : 0) + (has(self.program) ? 1 : 0) == 1'
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: must have 1 to 64 entries
                  rule: self.size() >= 1 && self.size() <= 64
                - message: each entry needs a name of its own
                  rule: self.all(a, self.exists_one(b, b.name == a.name))
              suspend:
                description: 'True starts nothing. A run that has started finishes. Default: false.'
                nullable: true
                type: boolean
              timeLimit:
                description: 'How long each step may take, unless the step says otherwise. Default: 4h.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 168h, such as 90s, 45m or 1h30m
                  rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')
              timeZone:
                description: 'The schedule''s time zone, such as America/New_York. Default: UTC.'
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be an IANA time zone, such as America/New_York
                  rule: self.size() <= 64 && self.matches(r'^([A-Za-z][A-Za-z0-9_+/-]*)$')
            required:
            - environment
            - steps
            type: object
            x-kubernetes-validations:
            - message: timeZone and startingDeadline need a schedule
              rule: has(self.schedule) || !(has(self.timeZone) || has(self.startingDeadline))
          status:
            default:
              observedGeneration: -1
              phase: Pending
            description: 'The state of the current round: one pass through the steps.'
            nullable: true
            properties:
              cancelled:
                description: Whether somebody cancelled this round.
                type: boolean
              conditions:
                description: 'Executed: did every step happen? Passed: did every step pass? Reported: was every step reported? Ready follows spec.gate, but a valid schedule is always Ready.'
                items:
                  properties:
                    lastTransitionTime:
                      description: When the answer last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the answer is about.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one CamelCase word.
                      type: string
                    status:
                      description: The answer.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: The question that this condition answers.
                      enum:
                      - Ready
                      - Reconciling
                      - Stalled
                      - Admitted
                      - Executed
                      - Passed
                      - Reported
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              finishedAt:
                description: When the round's last step ended.
                format: date-time
                nullable: true
                type: string
              lastCancel:
                description: The last value of the annotation assay.run/cancel that was heeded.
                nullable: true
                type: string
              lastExecuted:
                description: When the last round ended in which every step happened.
                format: date-time
                nullable: true
                type: string
              lastRerun:
                description: The last value of the annotation assay.run/rerun that was heeded.
                nullable: true
                type: string
              nextRun:
                description: The schedule's next slot.
                format: date-time
                nullable: true
                type: string
              note:
                description: Why the last rerun did nothing.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers; -1 until the operator has seen one.
                format: int64
                type: integer
              phase:
                description: Pending, Queued, Suspended, Running, Completed (every step happened), Failed (some step did not) or Cancelled. Between rounds, a schedule is Scheduled or Suspended.
                enum:
                - Pending
                - Queued
                - Running
                - Completed
                - Failed
                - Cancelled
                - Scheduled
                - Suspended
                type: string
              progress:
                description: How far along the current step is.
                nullable: true
                type: string
              round:
                description: Counts from 1. Each slot or rerun starts another, and without a schedule so does each edit.
                format: int32
                nullable: true
                type: integer
              schedule:
                description: How far the schedule has got.
                nullable: true
                properties:
                  armedAt:
                    description: When it was last set or resumed.
                    format: date-time
                    type: string
                  cron:
                    description: The schedule that is armed.
                    type: string
                  handledUntil:
                    description: Every slot up to this time has started a round or been counted as missed.
                    format: date-time
                    type: string
                  lastMissed:
                    description: The last of those, in words.
                    nullable: true
                    type: string
                  lastSlot:
                    description: The last slot that started a round.
                    format: date-time
                    nullable: true
                    type: string
                  missedSlots:
                    description: How many slots have started no round, in all.
                    format: int64
                    type: integer
                  timeZone:
                    description: Its time zone.
                    nullable: true
                    type: string
                required:
                - armedAt
                - cron
                - handledUntil
                - missedSlots
                type: object
              specDigest:
                description: Identifies the spec that the round began with.
                nullable: true
                type: string
              step:
                description: 'The current step: 2/3 pathfinder.'
                nullable: true
                type: string
              steps:
                description: Each step, in order.
                items:
                  description: One step of the round.
                  properties:
                    counts:
                      description: The step's test assets by verdict.
                      nullable: true
                      properties:
                        error:
                          description: There was no answer to judge.
                          format: int64
                          type: integer
                        failed:
                          description: The answer was wrong.
                          format: int64
                          type: integer
                        noResults:
                          description: The answer was empty.
                          format: int64
                          type: integer
                        passed:
                          description: The answer met the expectation.
                          format: int64
                          type: integer
                        skipped:
                          description: The asset was not run.
                          format: int64
                          type: integer
                      required:
                      - error
                      - failed
                      - noResults
                      - passed
                      - skipped
                      type: object
                    message:
                      description: What the step is waiting for, or how it ended.
                      type: string
                    name:
                      description: The step's name, or in a Sweep the target's.
                      type: string
                    notReported:
                      description: What keeps them from a destination.
                      nullable: true
                      type: string
                    passed:
                      description: Whether the step's tests passed.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    phase:
                      description: The phase of the step's TestRun.
                      enum:
                      - Pending
                      - Queued
                      - Running
                      - Completed
                      - Failed
                      - Cancelled
                      - Scheduled
                      - Suspended
                      type: string
                    planned:
                      description: What the step will run, as the spec was when the round began. Absent once the step has ended.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    progress:
                      description: The step's test assets done, out of all.
                      nullable: true
                      type: string
                    radiatorUrl:
                      description: The step's page in the radiator.
                      nullable: true
                      type: string
                    refusedSince:
                      description: Since when the API server has refused to create it.
                      format: date-time
                      nullable: true
                      type: string
                    repeats:
                      description: How often the step has been rerun within this round.
                      format: int32
                      nullable: true
                      type: integer
                    reported:
                      description: Whether every destination got the step's results.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    runId:
                      description: The step's id in the radiator.
                      format: uuid
                      nullable: true
                      type: string
                    testRun:
                      description: The name of the step's TestRun.
                      type: string
                    uid:
                      description: That TestRun's UID, once it has been created. No other runs as this step.
                      nullable: true
                      type: string
                  required:
                  - name
                  - passed
                  - phase
                  - reported
                  - testRun
                  type: object
                type: array
              ticket:
                description: The place in the order of arrival that every step of this round takes.
                nullable: true
                properties:
                  sequence:
                    description: Orders arrivals within one second.
                    format: int64
                    type: integer
                  time:
                    description: When it arrived, in whole seconds.
                    format: date-time
                    type: string
                required:
                - sequence
                - time
                type: object
            required:
            - observedGeneration
            - phase
            type: object
        required:
        - spec
        title: RunCycle
        type: object
    selectableFields:
    - jsonPath: .spec.environment
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
