from typing import ClassVar

import pytest
import yaml

from sparkgate.airflow.manifest import Manifest

HEAD = "apiVersion: sparkoperator.k8s.io/v1beta2\nkind: SparkApplication\n"
TEXT = f"""# A comment.
{HEAD}metadata: {{name: daily, namespace: etl}}
spec:
  sparkVersion: 3.10
  arguments: [010, no, 1e3, 2026-01-31, 12:30, "007", !!str 1]
  driver: &pod
    cores: 1
  executor:
    <<: *pod
    instances: 2
"""


def wrapped(spec=None, **kubernetes):
    spark = {"apiGroup": "sparkoperator.k8s.io", "version": "v1beta2", "kind": "SparkApplication", "spec": spec or {}}
    return Manifest({"spark": spark, "kubernetes": kubernetes})


def data(manifest):
    return yaml.safe_load(manifest.text())


def test_a_plain_manifest_is_sent_as_written():
    manifest = Manifest(TEXT)
    assert (manifest.metadata("name"), manifest.metadata("namespace")) == ("daily", "etl")
    assert manifest.text() == TEXT


def test_a_path_is_read_also_with_a_trailing_space(tmp_path):
    (tmp_path / "job.yaml").write_text(TEXT)
    assert Manifest(f"{tmp_path}/job.yaml ").text() == TEXT


def test_an_edit_keeps_each_scalars_spelling():
    manifest = Manifest(TEXT)
    manifest.set_spec("image", "1.10")
    lines = [line.strip() for line in manifest.text().splitlines()]
    assert {'"sparkVersion": 3.10', '"image": "1.10"'} <= set(lines)
    items = [line[2:] for line in lines if line.startswith("- ")]
    assert items == ["010", "no", "1e3", "2026-01-31", "12:30", '"007"', '"1"']
    assert data(manifest)["spec"]["executor"] == {"cores": 1, "instances": 2}


def test_json_keeps_its_numbers_and_may_have_tabs():
    manifest = Manifest('{\n\t"spark": {"spec": {"sparkVersion": 3.10, "suspend": false}}}')
    assert manifest.text() == '"spec":\n  "sparkVersion": 3.10\n  "suspend": false\n'


def test_an_edit_does_not_leak_through_an_alias():
    manifest = Manifest(f"{HEAD}spec: {{driver: {{labels: &l {{a: b}}}}, nodeSelector: *l}}")
    manifest.add_labels({"team": "x"})
    assert data(manifest)["spec"]["nodeSelector"] == {"a": "b"}
    assert data(manifest)["spec"]["driver"]["labels"] == {"a": "b", "team": "x"}


def test_the_callers_data_is_not_changed():
    source = yaml.safe_load(TEXT)
    Manifest(source).add_labels({"team": "x"})
    assert source == yaml.safe_load(TEXT)


def test_the_wrapper_goes_and_group_and_version_are_joined():
    assert data(wrapped()) == {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "spec": {}}


def test_the_kubernetes_block_reaches_both_pods():
    manifest = wrapped(
        {"labels": {"team": "x"}, "driver": {"env": [{"name": "OWN", "value": "1"}]}},
        env_vars={"MODE": "no"},
        image_pull_secrets="one, two",
        volumes=[{"name": "scratch", "emptyDir": {}}],
        volume_mounts=[{"name": "scratch", "mountPath": "/scratch"}],
        config_map_mounts={"settings": "/settings"},
        from_env_config_map=["map"],
        from_env_secret=["secret"],
        tolerations=[{"key": "spot"}],
        node_selector={"pool": "big"},
        affinity={},
        in_cluster=True,
    )
    pod = {
        "env": [{"name": "MODE", "value": "no"}],
        "envFrom": [{"configMapRef": {"name": "map"}}, {"secretRef": {"name": "secret"}}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}, {"name": "settings", "mountPath": "/settings"}],
        "tolerations": [{"key": "spot"}],
        "nodeSelector": {"pool": "big"},
        "labels": {"team": "x"},
    }
    assert data(manifest)["spec"] == {
        "volumes": [{"name": "scratch", "emptyDir": {}}, {"name": "settings", "configMap": {"name": "settings"}}],
        "imagePullSecrets": ["one", "two"],
        "driver": pod | {"env": [{"name": "OWN", "value": "1"}, *pod["env"]]},
        "executor": pod,
    }
    assert manifest.warnings == ["kubernetes.in_cluster does not apply, and is ignored"]


def test_a_model_of_the_kubernetes_client_becomes_its_json():
    class EnvVar:
        attribute_map: ClassVar = {"name": "name", "value": "value", "value_from": "valueFrom"}
        name, value, value_from = "POD", None, {"fieldRef": {"fieldPath": "metadata.name"}}

    assert data(wrapped(env_vars=[EnvVar()]))["spec"]["driver"]["env"] == [
        {"name": "POD", "valueFrom": EnvVar.value_from}
    ]


@pytest.mark.parametrize(
    ("resources", "fields"),
    [
        ({"cpu": {"request": "2.5", "limit": 3}}, {"cores": 2, "coreLimit": "3"}),
        ({"memory": {"request": "1Gi", "limit": "2Gi"}}, {"memory": "1462m"}),
        ({"memory": {"limit": "700m"}}, {"memory": "500m"}),
        ({"gpu": {"name": "nvidia.com/gpu", "quantity": "1"}}, {"gpu": {"name": "nvidia.com/gpu", "quantity": 1}}),
        ({"gpu": {"name": None, "quantity": 0}, "cpu": {"request": None}}, {}),
    ],
)
def test_container_resources_become_sparks_fields(resources, fields):
    assert data(wrapped({"executor": {"container_resources": resources}}))["spec"]["executor"] == fields


def test_the_manifests_own_variable_and_time_to_live_win():
    manifest = wrapped({"timeToLiveSeconds": 5, "driver": {"env": [{"name": "A", "value": "own"}]}})
    manifest.add_env("A", "added")
    manifest.expire_after(600)
    spec = data(manifest)["spec"]
    assert [spec[role]["env"][-1]["value"] for role in ("driver", "executor")] == ["own", "added"]
    assert spec["timeToLiveSeconds"] == 5


@pytest.mark.parametrize("text", ["spec: {a: 1, a: 2}", '{"spec": {"a": 1, "a": 2}}'])
def test_of_a_key_that_stands_twice_the_last_wins_with_a_warning(text):
    manifest = Manifest(text)
    manifest.offer_labels({"team": "x"})
    assert (data(manifest)["spec"], len(manifest.warnings)) == ({"a": 2}, 1)


def test_a_block_at_the_very_end_keeps_the_line_break_that_kubectl_gives_it():
    manifest = Manifest("spec:\n  sql: |\n    select 1")
    manifest.offer_labels({"team": "x"})
    assert data(manifest)["spec"] == {"sql": "select 1\n"}


def test_a_list_of_one_is_edited_as_its_item():
    manifest = Manifest("kind: List\nitems: [{apiVersion: spark.apache.org/v1, kind: SparkApplication}]")
    manifest.expire_after(600)
    assert data(manifest)["spec"] == {"applicationTolerations": {"ttlAfterStopMillis": 600_000}}


def test_another_operators_manifest_takes_labels_but_not_kubeflows_fields():
    manifest = Manifest("apiVersion: spark.apache.org/v1\nspec: {}")
    manifest.add_labels({"team": "x"})
    assert data(manifest) == {"apiVersion": "spark.apache.org/v1", "spec": {}, "metadata": {"labels": {"team": "x"}}}
    with pytest.raises(ValueError, match=r"spec\.image can only be set for"):
        manifest.set_spec("image", "spark")


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("jobs/missing.yaml ", "neither a manifest nor the path"),
        ("", "has 0"),
        ("a: 1\n---\nb: 2", "has 2"),
        ("a: 1\nb: ]", "line 2"),
        ("a: 1\nb: !Ref c", "!Ref on line 2"),
        ("spark: 3", "spark must be a mapping"),
        ("spec: {driver: {container_resources: {memory: {limit: lots}}}}", "memory.limit must be like"),
        ("spec: {driver: {container_resources: {cpu: {request: 500m}}}}", "cpu.request must be a number"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_cause(source, complaint):
    with pytest.raises(ValueError, match=complaint):
        Manifest(source)
