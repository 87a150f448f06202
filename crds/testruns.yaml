apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: testruns.assay.run
spec:
  group: assay.run
  names:
    categories:
    - assay
    kind: TestRun
    plural: testruns
    shortNames:
    - trun
    singular: testrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .spec.suite.name
      name: Suite
      type: string
    - jsonPath: .spec.target.name
      name: Target
      priority: 1
      type: string
    - jsonPath: .status.phase
      name: Phase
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
        description: 'A TestRun runs one suite or program against one target, as a Job, once no other run is loading its environment. It runs once per spec: applying it again does nothing, and an edit runs it again.'
        properties:
          spec:
            description: What to run, and against what.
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
              parameters:
                additionalProperties:
                  maxLength: 200
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: must be a whole number, or a string of up to 200 characters
                    rule: string(self).size() <= 200
                description: One value of each parameter of a Sweep's matrix. A program gets them on its stdin, and a suite sends them as query parameters.
                maxProperties: 6
                type: object
                x-kubernetes-validations:
                - message: a parameter's name must be 1 to 63 letters, digits or '_', starting with a letter
                  rule: self.all(name, name.matches(r'^[A-Za-z][A-Za-z0-9_]{0,62}$'))
              priority:
                description: 'Higher goes first in the queue, from -1000 to 1000. A run that has started is never interrupted. Default: 0.'
                format: int32
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: must be from -1000 to 1000
                  rule: self >= -1000 && self <= 1000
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
              suspend:
                description: 'True starts nothing. A run that has started finishes. Default: false.'
                nullable: true
                type: boolean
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
                description: 'How long the run may take once it has started, such as 45m. Time in the queue does not count. Default: 4h.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 168h, such as 90s, 45m or 1h30m
                  rule: self.matches(r'^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')
            required:
            - environment
            type: object
            x-kubernetes-validations:
            - message: set exactly one of suite, golden, program
              rule: '(has(self.suite) ? 1 : 0) + (has(self.golden) ? 1 : 0) + (has(self.program) ? 1 : 0) == 1'
          status:
            default:
              observedGeneration: -1
              phase: Pending
            description: The state of the current attempt.
            nullable: true
            properties:
              attempt:
                description: Counts from 1. Each edit of the spec, and each rerun, starts another.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: 'Admitted: does it hold the environment? Executed: did the run happen? Passed: did its tests pass? Reported: did every destination get it? Ready follows spec.gate.'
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
              counts:
                description: Test assets by verdict.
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
              destinations:
                description: How far the report to each destination has got.
                items:
                  description: The report to one destination.
                  properties:
                    message:
                      description: Why the last try failed.
                      type: string
                    name:
                      description: The destination.
                      enum:
                      - radiator
                      - slack
                      - zebrunner
                      - zebrunner-slack
                      type: string
                    state:
                      description: Pending, Retrying, Delivered, Refused (for good), NotConfigured or Withheld (spec.report is false).
                      enum:
                      - Pending
                      - Retrying
                      - Delivered
                      - Refused
                      - NotConfigured
                      - Withheld
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              exitCode:
                description: 'The runner''s exit status: 0 it happened, 1 it could not, 124 the time limit. Absent if no runner was seen to end.'
                format: int32
                nullable: true
                type: integer
              finishedAt:
                description: When the attempt ended.
                format: date-time
                nullable: true
                type: string
              job:
                description: The attempt's Job. `kubectl logs job/NAME` shows what it did.
                nullable: true
                type: string
              lastCancel:
                description: The last value of the annotation assay.run/cancel that was heeded.
                nullable: true
                type: string
              lastRerun:
                description: The last value of the annotation assay.run/rerun that was heeded.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers; -1 until the operator has seen one.
                format: int64
                type: integer
              phase:
                description: Pending, Queued, Suspended, Running, Completed (it happened, whatever it found), Failed (it did not) or Cancelled.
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
                description: 'Test assets done, out of all: 120/653.'
                nullable: true
                type: string
              queuedAt:
                description: When the attempt joined the queue, from which its queueTimeout counts.
                format: date-time
                nullable: true
                type: string
              radiatorUrl:
                description: The attempt's page in the radiator.
                nullable: true
                type: string
              runId:
                description: The attempt's id in the radiator.
                format: uuid
                nullable: true
                type: string
              specDigest:
                description: Identifies the spec that the attempt began with.
                nullable: true
                type: string
              startedAt:
                description: When the attempt left the queue.
                format: date-time
                nullable: true
                type: string
              ticket:
                description: The attempt's place in the order of arrival.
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
        title: TestRun
        type: object
    selectableFields:
    - jsonPath: .spec.environment
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
