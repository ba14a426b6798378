"""What SparkKubernetesOperator inherits from KubernetesPodOperator, and has no meaning for a gateway's job."""

POD_ARGUMENTS = frozenset(
    """
    active_deadline_seconds affinity annotations arguments automount_service_account_token base_container_name
    base_container_status_polling_interval callbacks cmds configmaps container_logs
    container_name_log_prefix_enabled container_resources container_security_context dns_config dnspolicy durable
    env_from env_vars full_pod_spec host_aliases hostname hostnetwork image_pull_policy image_pull_secrets
    init_container_logs init_containers is_delete_operator_pod log_events_on_startup log_formatter
    log_pod_spec_on_failure node_selector on_finish_action on_kill_action pod_runtime_info_envs pod_template_dict
    pod_template_file poll_interval ports priority_class_name progress_callback runtime_class_name
    schedule_timeout_seconds schedulername secrets security_context service_account_name
    startup_check_interval_seconds subdomain termination_grace_period termination_message_policy tolerations
    trigger_kwargs volume_mounts volumes xcom_sidecar_container_security_context
    """.split()  # noqa: SIM905
)
