# A RunCycle and a TestRun that both want the environment "lab", and so take turns.
apiVersion: v1
kind: ConfigMap
metadata:
  name: suites
data:
  # The second asset is wrong on purpose: the run happens, and does not pass.
  diabetes.json: |
    {"test_cases": {"Diabetes": {
      "test_case_objective": "AcceptanceTest",
      "test_assets": [
        {"id": "metformin", "name": "Metformin is a top answer",
         "input_id": "MONDO:0005148", "input_category": "biolink:Disease",
         "predicate_id": "biolink:treats", "test_runner_settings": ["inferred"],
         "output_ids": ["CHEBI:6801"], "expected_output": "TopAnswer"},
        {"id": "glyburide", "name": "Glyburide never shows",
         "input_id": "MONDO:0005148", "input_category": "biolink:Disease",
         "predicate_id": "biolink:treats", "test_runner_settings": ["inferred"],
         "output_ids": ["CHEBI:5441"], "expected_output": "NeverShow"}]}}}
---
apiVersion: assay.run/v1alpha1
kind: RunCycle
metadata:
  name: weekly
spec:
  environment: lab
  steps:
    - name: smoke
      suite: {name: local_acceptance, from: {bundled: true}, trapiVersion: 2.0.0}
    - name: diabetes
      suite: {name: diabetes, from: {configMap: suites}, trapiVersion: 2.0.0}
    - name: aragorn
      target: {name: aragorn}
      suite: {name: local_acceptance, from: {bundled: true}, trapiVersion: 2.0.0}
---
apiVersion: assay.run/v1alpha1
kind: TestRun
metadata:
  name: arax-candidate
spec:
  environment: lab
  target: {name: arax}
  suite: {name: local_acceptance, from: {bundled: true}, trapiVersion: 2.0.0}
  timeLimit: 10m
