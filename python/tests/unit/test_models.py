"""Templates in the Kubernetes client's own objects."""

from airflow import DAG
from kubernetes import client as k8s

from sparkgate.airflow import SparkGateOperator, spelling

DAY = "{{ ds }}"


def rendered(*models):
    operator = SparkGateOperator(task_id="job", template_spec={"models": list(models)})
    operator.render_template_fields({"ds": "31"})
    return spelling.copy(operator.template_spec)["models"]


def test_every_field_that_the_other_operator_renders_is_rendered():
    claim, config = k8s.V1PersistentVolumeClaimVolumeSource(claim_name=DAY), k8s.V1ConfigMapVolumeSource(name=DAY)
    assert rendered(
        k8s.V1EnvVar(name=DAY, value=DAY),
        k8s.V1EnvFromSource(config_map_ref=k8s.V1ConfigMapEnvSource(name=DAY)),
        k8s.V1ResourceRequirements(limits={"cpu": DAY}, requests={"cpu": DAY}),
        k8s.V1Volume(name=DAY, persistent_volume_claim=claim, config_map=config),
        k8s.V1VolumeMount(name=DAY, sub_path=f"{DAY}.json", mount_path=DAY),
    ) == [
        {"name": "31", "value": "31"},
        {"configMapRef": {"name": "31"}},
        {"limits": {"cpu": "31"}, "requests": {"cpu": "31"}},
        {"name": "31", "persistentVolumeClaim": {"claimName": "31"}, "configMap": {"name": "31"}},
        {"name": "31", "subPath": "31.json", "mountPath": DAY},
    ]


def test_a_model_that_tasks_share_keeps_its_template():
    shared = k8s.V1EnvVar(name="DAY", value=DAY)
    assert rendered(shared, shared) == [{"name": "DAY", "value": "31"}] * 2
    assert shared.value == DAY


def test_text_without_a_template_stays_text_in_a_dag_that_renders_natively():
    with DAG("native", schedule=None, render_template_as_native_obj=True):
        assert rendered(k8s.V1EnvVar(name="A", value="3.10")) == [{"name": "A", "value": "3.10"}]
