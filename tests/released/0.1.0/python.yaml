classes:
  sparkgate.airflow.hook.SparkGateHook:
    attributes:
      conn_name_attr: '''sparkgate_conn_id'''
      conn_type: '''sparkgate'''
      default_conn_name: '''sparkgate_default'''
      hook_name: '''sparkgate'''
    bases:
    - BaseHook
    methods:
      __init__: def (self, sparkgate_conn_id='sparkgate_default')
      deployment: property def (self)
      get_async_conn: def (self, **overrides)
      get_conn: def (self, **overrides)
      get_ui_field_behaviour: classmethod def (cls)
      namespace: property def (self)
      test_connection: def (self)
    package: sparkgate.airflow
  sparkgate.airflow.link.SparkUiLink:
    attributes:
      name: '''Spark UI'''
      xcom_key: '''spark_ui_url'''
    bases:
    - BaseOperatorLink
    methods:
      get_link: def (self, operator, *, ti_key)
    package: sparkgate.airflow
  sparkgate.airflow.operator.SparkGateOperator:
    attributes:
      operator_extra_links: (SparkUiLink(),)
      template_ext: ('.yaml', '.yml', '.json')
      template_fields: ('application_file', 'template_spec', 'name', 'namespace', 'image', 'code_path', 'labels', 'sparkgate_conn_id')
    bases:
    - BaseOperator
    methods:
      __init__: def (self, *, application_file=None, template_spec=None, name=None, namespace=None, image=None, code_path=None,
        labels=None, random_name_suffix=True, if_name_in_use='wait', get_logs=True, logging_interval=None, startup_timeout_seconds=600,
        reattach_on_restart=True, reattach_within_seconds=None, delete_on_termination=False, skip_on_exit_code=None, add_task_context=False,
        wait_for_completion=True, deferrable=default_deferrable(), sparkgate_conn_id='sparkgate_default', kubernetes_conn_id=None,
        in_cluster=None, config_file=None, cluster_context=None, success_run_history_limit=None, log_events_on_failure=None,
        **kwargs)
      execute: def (self, context)
      on_kill: def (self)
      resume_claim: def (self, context, event, deadline)
      resume_run: def (self, context, event, deadline, job, cursor)
    package: sparkgate.airflow
  sparkgate.airflow.sensor.SparkGateSensor:
    attributes:
      template_fields: ('application_name', 'namespace', 'run_id', 'sparkgate_conn_id')
    bases:
    - BaseSensorOperator
    methods:
      __init__: def (self, *, application_name, namespace=None, run_id=None, attach_log=False, cancel_on_kill=False, deferrable=default_deferrable(),
        sparkgate_conn_id='sparkgate_default', kubernetes_conn_id=None, container_name=None, api_group=None, api_version=None,
        **kwargs)
      execute: def (self, context)
      on_kill: def (self)
      poke: def (self, context)
      resume: def (self, context, event, run_id)
    package: sparkgate.airflow
  sparkgate.airflow.trigger.SparkGateTrigger:
    attributes: {}
    bases:
    - BaseTrigger
    methods:
      __init__: def (self, namespace, name, run_id, sparkgate_conn_id='sparkgate_default', owner=None, fence=None, deadline=None,
        wake_after=None, wake_for_ui=False, seen_until=None)
      cleanup: async def (self)
      on_kill: async def (self)
      run: def (self)
      serialize: def (self)
    package: sparkgate.airflow
  sparkgate.async_client.AsyncClient:
    attributes: {}
    bases: []
    methods:
      __aenter__: async def (self)
      __aexit__: async def (self, *exception)
      __init__: def (self, url, *, token=None, token_file=None, ca_file=None, ca_data=None, retry_seconds=60, timeout=20)
      cancel: async def (self, namespace, name, *, run_id=None, key=None, message=None, force=None, fence=None, delay_seconds=None)
      close: async def (self)
      get: async def (self, namespace, name, *, run_id=None, key=None)
      logs: def (self, namespace, name, *, run_id=None, executor=None, follow=False, tail_lines=None, cursor=None)
      replace: async def (self, namespace, name, manifest, *, key, expected_run_id=None, start_timeout_seconds=None, strict=None)
      runs: def (self, namespace, name)
      submit: async def (self, namespace, name, manifest, *, key, fence=None, if_changed=None, start_timeout_seconds=None,
        strict=None)
      wait: async def (self, namespace, name, *, run_id=None)
      watch: def (self, namespace, name, *, run_id=None)
    package: sparkgate
  sparkgate.client.Client:
    attributes: {}
    bases: []
    methods:
      __enter__: def (self)
      __exit__: def (self, *exception)
      __init__: def (self, url, *, token=None, token_file=None, ca_file=None, ca_data=None, retry_seconds=60, timeout=20)
      cancel: def (self, namespace, name, *, run_id=None, key=None, message=None, force=None, fence=None, delay_seconds=None)
      close: def (self)
      get: def (self, namespace, name, *, run_id=None, key=None)
      logs: def (self, namespace, name, *, run_id=None, executor=None, follow=False, tail_lines=None, cursor=None)
      replace: def (self, namespace, name, manifest, *, key, expected_run_id=None, start_timeout_seconds=None, strict=None)
      runs: def (self, namespace, name)
      submit: def (self, namespace, name, manifest, *, key, fence=None, if_changed=None, start_timeout_seconds=None, strict=None)
      wait: def (self, namespace, name, *, run_id=None)
      watch: def (self, namespace, name, *, run_id=None)
    package: sparkgate
  sparkgate.errors.Refused:
    attributes: {}
    bases:
    - SparkGateError
    - Exception
    methods:
      __init__: def (self, status, reason, detail, run_id=None, field=None)
      __str__: def (self)
    package: sparkgate
  sparkgate.errors.SparkGateError:
    attributes: {}
    bases:
    - Exception
    methods: {}
    package: sparkgate
  sparkgate.errors.Unavailable:
    attributes: {}
    bases:
    - SparkGateError
    - Exception
    methods: {}
    package: sparkgate
  sparkgate.run.Driver:
    attributes: {}
    bases: []
    methods:
      __init__: def (self, pod_name, exit_code)
    package: sparkgate
  sparkgate.run.LogChunk:
    attributes: {}
    bases: []
    methods:
      __init__: def (self, text, cursor)
    package: sparkgate
  sparkgate.run.Result:
    attributes: {}
    bases: []
    methods:
      __init__: def (self, run, replayed, kept, warnings)
      parse: classmethod def (cls, document)
    package: sparkgate
  sparkgate.run.Run:
    attributes: {}
    bases: []
    methods:
      __init__: def (self, run_id, namespace, name, key, state, final, reason, message, retryable, stale, sequence, driver,
        ui_url, history, document)
      parse: classmethod def (cls, document)
      status: property def (self)
      succeeded: property def (self)
    package: sparkgate
  sparkgate.run.State:
    attributes:
      CANCELLED: '''CANCELLED'''
      FAILED: '''FAILED'''
      PENDING: '''PENDING'''
      QUEUED: '''QUEUED'''
      REPLACED: '''REPLACED'''
      RUNNING: '''RUNNING'''
      STARTING: '''STARTING'''
      STOPPING: '''STOPPING'''
      SUCCEEDED: '''SUCCEEDED'''
    bases:
    - str
    - Enum
    methods:
      __str__: def (self)
    package: sparkgate
  sparkgate.run.Transition:
    attributes: {}
    bases: []
    methods:
      __init__: def (self, state, reason, time)
    package: sparkgate
words:
  a connection's extras:
  - ca_data
  - ca_file
  - deployment
  - namespace
  - retry_seconds
  - token_file
  the operator's further arguments:
  - active_deadline_seconds
  - affinity
  - annotations
  - arguments
  - automount_service_account_token
  - base_container_name
  - base_container_status_polling_interval
  - callbacks
  - cmds
  - configmaps
  - container_logs
  - container_name_log_prefix_enabled
  - container_resources
  - container_security_context
  - dns_config
  - dnspolicy
  - durable
  - env_from
  - env_vars
  - full_pod_spec
  - host_aliases
  - hostname
  - hostnetwork
  - image_pull_policy
  - image_pull_secrets
  - init_container_logs
  - init_containers
  - is_delete_operator_pod
  - log_events_on_startup
  - log_formatter
  - log_pod_spec_on_failure
  - node_selector
  - on_finish_action
  - on_kill_action
  - pod_runtime_info_envs
  - pod_template_dict
  - pod_template_file
  - poll_interval
  - ports
  - priority_class_name
  - progress_callback
  - runtime_class_name
  - schedule_timeout_seconds
  - schedulername
  - secrets
  - security_context
  - service_account_name
  - startup_check_interval_seconds
  - subdomain
  - termination_grace_period
  - termination_message_policy
  - tolerations
  - trigger_kwargs
  - volume_mounts
  - volumes
  - xcom_sidecar_container_security_context
