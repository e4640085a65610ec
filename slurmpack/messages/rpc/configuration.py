"""slurm.conf as slurmctld reports it, and the files that it hands to configless nodes."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.dbd.settings import ConfigKeyPair
from slurmpack.messages.passwords import if_password_in
from slurmpack.messages.rpc._flags import DEBUG_FLAGS, LOG_LEVEL
from slurmpack.messages.rpc.partitions import JobDefaults
from slurmpack.wire import (
    U16,
    U32,
    U64,
    Array,
    Bool,
    Enum,
    List,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)


@message("REQUEST_BUILD_INFO", since=V.v22_05)
class RequestBuildInfo:
    """Asks for the configuration, unless unchanged after `last_update`. _pack_last_update_msg."""

    last_update: int = wire(Time)


@record
class ConfigPluginParams:
    """One plugin's settings. pack_config_plugin_params."""

    name: str | None = wire(Str, means=M.plain)
    key_pairs: list[ConfigKeyPair] | None = wire(List(ConfigKeyPair))


@message("RESPONSE_BUILD_INFO", since=V.v22_05)
class ResponseBuildInfo:
    """What `scontrol show config` prints. _pack_slurm_conf.

    Before 24.05 there is one prolog and one epilog of each kind, in the fields named `single_`.
    """

    last_update: int = wire(Time)
    accounting_storage_enforce: int = wire(U16)
    accounting_storage_backup_host: str | None = wire(Str, means=M.hosts)
    accounting_storage_host: str | None = wire(Str, means=M.hosts)
    accounting_storage_ext_host: str | None = wire(Str, means=M.free_text)
    accounting_storage_params: str | None = wire(
        Str, secret=if_password_in("accounting_storage_params"), means=M.free_text
    )
    accounting_storage_port: int = wire(U16)
    accounting_storage_tres: str | None = wire(Str, means=M.tres_names)
    accounting_storage_type: str | None = wire(Str, means=M.plain)
    accounting_storage_user: str | None = gated(Str, until=V.v25_11, means=M.user)
    acct_gather_conf: list[ConfigKeyPair] | None = wire(List(ConfigKeyPair))
    acct_gather_energy_type: str | None = wire(Str, means=M.plain)
    acct_gather_filesystem_type: str | None = wire(Str, means=M.plain)
    acct_gather_interconnect_type: str | None = wire(Str, means=M.plain)
    acct_gather_node_freq: int = wire(U16)
    acct_gather_profile_type: str | None = wire(Str, means=M.plain)
    authalttypes: str | None = wire(Str, means=M.plain)
    authalt_params: str | None = wire(
        Str, secret=if_password_in("authalt_params"), means=M.free_text
    )
    authinfo: str | None = wire(Str, secret=True)
    authtype: str | None = wire(Str, means=M.plain)
    batch_start_timeout: int = wire(U16)
    boot_time: int = wire(Time)
    bb_type: str | None = wire(Str, means=M.plain)
    bcast_exclude: str | None = wire(Str, means=M.path)
    bcast_parameters: str | None = wire(Str, means=M.free_text)
    certmgr_params: str | None = gated(
        Str, since=V.v25_05, secret=if_password_in("certmgr_params"), means=M.free_text
    )
    certmgr_type: str | None = gated(Str, since=V.v25_05, means=M.plain)
    cgroup_conf: list[ConfigKeyPair] | None = wire(List(ConfigKeyPair))
    cli_filter_params: str | None = gated(
        Str, since=V.v25_11, secret=if_password_in("cli_filter_params"), means=M.free_text
    )
    cli_filter_plugins: str | None = wire(Str, means=M.name)
    cluster_name: str | None = wire(Str, means=M.cluster)
    comm_params: str | None = wire(Str, secret=if_password_in("comm_params"), means=M.free_text)
    complete_wait: int = wire(U16)
    conf_flags: int = wire(U32)
    control_addr: list[str | None] = wire(Array(Str), means=M.hosts)
    control_machine: list[str | None] = wire(Array(Str), means=M.hosts)
    core_spec_plugin: str | None = gated(Str, until=V.v24_05, means=M.plain)
    cpu_freq_def: int = wire(U32)
    cpu_freq_govs: int = wire(U32)
    cred_type: str | None = wire(Str, means=M.plain)
    data_parser_parameters: str | None = gated(Str, since=V.v24_11, means=M.free_text)
    def_mem_per_cpu: int = wire(U64)
    debug_flags: int = wire(U64, means=DEBUG_FLAGS)
    dependency_params: str | None = wire(Str, means=M.free_text)
    eio_timeout: int = wire(U16)
    enforce_part_limits: int = wire(U16)
    single_epilog: str | None = gated(Str, until=V.v24_05, means=M.path)
    epilog: list[str | None] | None = gated(Array(Str), since=V.v24_05, means=M.path)
    epilog_msg_time: int = wire(U32)
    single_epilog_slurmctld: str | None = gated(Str, until=V.v24_05, means=M.path)
    ext_sensors_conf: list[ConfigKeyPair] | None = gated(List(ConfigKeyPair), until=V.v24_05)
    ext_sensors_type: str | None = gated(Str, until=V.v24_05, means=M.plain)
    ext_sensors_freq: int | None = gated(U16, until=V.v24_05)
    epilog_slurmctld: list[str | None] | None = gated(Array(Str), since=V.v24_05, means=M.path)
    epilog_timeout: int | None = gated(U16, since=V.v25_05)
    fed_params: str | None = wire(Str, means=M.free_text)
    first_job_id: int = wire(U32)
    fs_dampening_factor: int = wire(U16)
    get_env_timeout: int | None = gated(U16, until=V.v25_05)
    gres_plugins: str | None = wire(Str, means=M.name)
    group_time: int = wire(U16)
    group_force: int = wire(U16)
    gpu_freq_def: str | None = wire(Str, means=M.plain)
    hash_plugin: str | None = gated(Str, since=V.v24_05, means=M.plain)
    hash_val: int = wire(U32)
    health_check_interval: int = wire(U16)
    health_check_node_state: int = wire(U16)
    health_check_program: str | None = wire(Str, means=M.path)
    health_check_timeout: int | None = gated(U16, since=V.v26_05)
    http_parser_type: str | None = gated(Str, since=V.v25_11, means=M.plain)
    inactive_limit: int = wire(U16)
    interactive_step_opts: str | None = wire(Str, means=M.free_text)
    job_acct_gather_freq: str | None = wire(Str, means=M.plain)
    job_acct_gather_type: str | None = wire(Str, means=M.plain)
    job_acct_gather_params: str | None = wire(Str, means=M.free_text)
    job_comp_host: str | None = wire(Str, means=M.hosts)
    job_comp_loc: str | None = wire(Str, secret=if_password_in("job_comp_loc"), means=M.free_text)
    job_comp_params: str | None = wire(
        Str, secret=if_password_in("job_comp_params"), means=M.free_text
    )
    job_comp_port: int = wire(U32)
    job_comp_type: str | None = wire(Str, means=M.plain)
    job_comp_user: str | None = wire(Str, means=M.user)
    namespace_plugin: str | None = wire(Str, means=M.plain)
    job_credential_private_key: str | None = gated(Str, until=V.v23_11, means=M.path)
    job_credential_public_certificate: str | None = gated(Str, until=V.v23_11, means=M.path)
    job_defaults_list: list[JobDefaults] | None = wire(List(JobDefaults))
    job_file_append: int = wire(U16)
    job_requeue: int = wire(U16)
    job_submit_plugins: str | None = wire(Str, means=M.name)
    kill_on_bad_exit: int = wire(U16)
    kill_wait: int = wire(U16)
    launch_params: str | None = wire(Str, means=M.free_text)
    launch_type: str | None = gated(Str, until=V.v23_02, means=M.plain)
    license_params: str | None = gated(
        Str, since=V.v26_05, secret=if_password_in("license_params"), means=M.free_text
    )
    licenses: str | None = wire(Str, means=M.tres_names)
    log_fmt: int = wire(U16)
    max_array_sz: int = wire(U32)
    max_batch_requeue: int | None = gated(U32, since=V.v23_02)
    max_dbd_msgs: int = wire(U32)
    mail_domain: str | None = wire(Str, means=M.hosts)
    mail_prog: str | None = wire(Str, means=M.path)
    max_job_cnt: int = wire(U32)
    max_job_id: int = wire(U32)
    max_mem_per_cpu: int = wire(U64)
    max_node_cnt: int = wire(U32)
    max_step_cnt: int = wire(U32)
    max_tasks_per_node: int = wire(U16)
    mcs_plugin: str | None = wire(Str, means=M.plain)
    mcs_plugin_params: str | None = wire(Str, means=M.free_text)
    metrics_auth_users: str | None = gated(Str, since=V.v26_05, means=M.user)
    metrics_params: str | None = gated(
        Str, since=V.v26_05, secret=if_password_in("metrics_params"), means=M.free_text
    )
    metrics_type: str | None = gated(Str, since=V.v25_11, means=M.plain)
    min_job_age: int = wire(U32)
    mpi_conf: list[ConfigKeyPair] | None = wire(List(ConfigKeyPair))
    mpi_default: str | None = wire(Str, means=M.plain)
    mpi_params: str | None = wire(Str, means=M.free_text)
    msg_timeout: int = wire(U16)
    next_job_id: int = wire(U32)
    node_features_conf: list[ConfigPluginParams] | None = wire(List(ConfigPluginParams))
    node_features_plugins: str | None = wire(Str, means=M.name)
    node_prefix: str | None = gated(Str, until=V.v25_05, means=M.hosts)
    over_time_limit: int = wire(U16)
    plugindir: str | None = wire(Str, means=M.path)
    plugstack: str | None = wire(Str, means=M.path)
    power_parameters: str | None = gated(Str, until=V.v24_05, means=M.free_text)
    power_plugin: str | None = gated(Str, until=V.v24_05, means=M.plain)
    preempt_mode: int = wire(U16)
    preempt_params: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    preempt_type: str | None = wire(Str, means=M.plain)
    preempt_exempt_time: int = wire(U32)
    prep_params: str | None = wire(Str, secret=if_password_in("prep_params"), means=M.free_text)
    prep_plugins: str | None = wire(Str, means=M.name)
    priority_decay_hl: int = wire(U32)
    priority_calc_period: int = wire(U32)
    priority_favor_small: int = wire(U16)
    priority_flags: int = wire(U16)
    priority_max_age: int = wire(U32)
    priority_params: str | None = wire(Str, means=M.free_text)
    priority_reset_period: int = wire(U16)
    priority_type: str | None = wire(Str, means=M.plain)
    priority_weight_age: int = wire(U32)
    priority_weight_assoc: int = wire(U32)
    priority_weight_fs: int = wire(U32)
    priority_weight_js: int = wire(U32)
    priority_weight_part: int = wire(U32)
    priority_weight_qos: int = wire(U32)
    priority_weight_tres: str | None = wire(Str, means=M.tres_names)
    private_data: int = wire(U16)
    proctrack_type: str | None = wire(Str, means=M.plain)
    single_prolog: str | None = gated(Str, until=V.v24_05, means=M.path)
    prolog: list[str | None] | None = gated(Array(Str), since=V.v24_05, means=M.path)
    prolog_epilog_timeout: int | None = gated(U16, until=V.v25_05)
    single_prolog_slurmctld: str | None = gated(Str, until=V.v24_05, means=M.path)
    prolog_slurmctld: list[str | None] | None = gated(Array(Str), since=V.v24_05, means=M.path)
    prolog_timeout: int | None = gated(U16, since=V.v25_05)
    prolog_flags: int = wire(U16)
    propagate_prio_process: int = wire(U16)
    propagate_rlimits: str | None = wire(Str, means=M.plain)
    propagate_rlimits_except: str | None = wire(Str, means=M.plain)
    reboot_program: str | None = wire(Str, means=M.path)
    reconfig_flags: int = wire(U16)
    requeue_exit: str | None = wire(Str, means=M.plain)
    requeue_exit_hold: str | None = wire(Str, means=M.plain)
    resume_fail_program: str | None = wire(Str, means=M.path)
    resume_program: str | None = wire(Str, means=M.path)
    resume_rate: int = wire(U16)
    resume_timeout: int = wire(U16)
    resv_epilog: str | None = wire(Str, means=M.path)
    resv_over_run: int = wire(U16)
    resv_prolog: str | None = wire(Str, means=M.path)
    ret2service: int = wire(U16)
    route_plugin: str | None = gated(Str, until=V.v23_11, means=M.plain)
    sched_params: str | None = wire(Str, means=M.free_text)
    sched_logfile: str | None = wire(Str, means=M.path)
    sched_log_level: int = wire(U16)
    sched_time_slice: int = wire(U16)
    schedtype: str | None = wire(Str, means=M.plain)
    scron_params: str | None = wire(Str, means=M.free_text)
    select_type: str | None = wire(Str, means=M.plain)
    select_conf_key_pairs: list[ConfigKeyPair] | None = wire(List(ConfigKeyPair))
    select_type_param: int = wire(U16)
    slurm_conf: str | None = wire(Str, means=M.path)
    slurm_user_id: int = wire(U32, means=M.uid)
    slurm_user_name: str | None = wire(Str, means=M.user)
    slurmd_user_id: int = wire(U32, means=M.uid)
    slurmd_user_name: str | None = wire(Str, means=M.user)
    slurmctld_addr: str | None = wire(Str, means=M.hosts)
    slurmctld_debug: int = wire(U16, means=LOG_LEVEL)
    slurmctld_http_auth_params: str | None = gated(
        Str, since=V.v26_05, secret=if_password_in("slurmctld_http_auth_params"), means=M.free_text
    )
    slurmctld_logfile: str | None = wire(Str, means=M.path)
    slurmctld_params: str | None = wire(
        Str, secret=if_password_in("slurmctld_params"), means=M.free_text
    )
    slurmctld_pidfile: str | None = wire(Str, means=M.path)
    slurmctld_plugstack: str | None = gated(Str, until=V.v23_02, means=M.name)
    slurmctld_plugstack_conf: list[ConfigPluginParams] | None = gated(
        List(ConfigPluginParams), until=V.v23_02
    )
    slurmctld_port: int = wire(U32)
    slurmctld_port_count: int = wire(U16)
    slurmctld_primary_off_prog: str | None = wire(Str, means=M.path)
    slurmctld_primary_on_prog: str | None = wire(Str, means=M.path)
    slurmctld_syslog_debug: int = wire(U16, means=LOG_LEVEL)
    slurmctld_timeout: int = wire(U16)
    slurmd_debug: int = wire(U16, means=LOG_LEVEL)
    slurmd_http_auth_params: str | None = gated(
        Str, since=V.v26_05, secret=if_password_in("slurmd_http_auth_params"), means=M.free_text
    )
    slurmd_logfile: str | None = wire(Str, means=M.path)
    slurmd_params: str | None = wire(Str, secret=if_password_in("slurmd_params"), means=M.free_text)
    slurmd_pidfile: str | None = wire(Str, means=M.path)
    slurmd_port: int = wire(U32)
    slurmd_spooldir: str | None = wire(Str, means=M.path)
    slurmd_syslog_debug: int = wire(U16, means=LOG_LEVEL)
    slurmd_timeout: int = wire(U16)
    srun_epilog: str | None = wire(Str, means=M.path)
    srun_port_range: list[int] = wire(Array(U16, count=2))
    srun_prolog: str | None = wire(Str, means=M.path)
    state_save_location: str | None = wire(Str, means=M.path)
    suspend_exc_nodes: str | None = wire(Str, means=M.free_text)
    suspend_exc_parts: str | None = wire(Str, means=M.partition)
    suspend_exc_states: str | None = gated(Str, since=V.v23_02, means=M.plain)
    suspend_program: str | None = wire(Str, means=M.path)
    suspend_rate: int = wire(U16)
    suspend_time: int = wire(U32)
    suspend_timeout: int = wire(U16)
    switch_param: str | None = wire(Str, secret=if_password_in("switch_param"), means=M.free_text)
    switch_type: str | None = wire(Str, means=M.plain)
    task_epilog: str | None = wire(Str, means=M.path)
    task_prolog: str | None = wire(Str, means=M.path)
    task_plugin: str | None = wire(Str, means=M.plain)
    task_plugin_param: int = wire(U32)
    tcp_timeout: int = wire(U16)
    tls_params: str | None = gated(
        Str, since=V.v25_05, secret=if_password_in("tls_params"), means=M.free_text
    )
    tls_type: str | None = gated(Str, since=V.v24_05, means=M.plain)
    tmp_fs: str | None = wire(Str, means=M.path)
    topology_param: str | None = wire(Str, means=M.free_text)
    topology_plugin: str | None = wire(Str, means=M.plain)
    tree_width: int = wire(U16)
    unkillable_program: str | None = wire(Str, means=M.path)
    unkillable_timeout: int = wire(U16)
    url_parser_type: str | None = gated(Str, since=V.v25_11, means=M.plain)
    version: str | None = wire(Str, means=M.plain)
    vsize_factor: int = wire(U16)
    wait_time: int = wire(U16)
    x11_params: str | None = wire(Str, means=M.free_text)


@message("REQUEST_CONFIG", since=V.v22_05)
class RequestConfig:
    """A configless node or command asks for the configuration files. _pack_config_request_msg."""

    flags: int = wire(U32, means=Enum({0: "SLURM_CONF", 1: "SLURMD", 2: "SACKD"}))
    port: int | None = gated(U16, since=V.v25_05)


@record
class ConfigFile:
    """One configuration file or script. Any of them may hold a password. pack_config_file."""

    exists: bool = wire(Bool)
    execute: bool | None = gated(Bool, since=V.v23_11)
    file_name: str | None = wire(Str, means=M.path)
    file_content: str | None = wire(Str, secret=True)


@message("RESPONSE_CONFIG", since=V.v22_05)
class ResponseConfig:
    """The configuration files. pack_config_response_msg."""

    config_files: list[ConfigFile] | None = wire(List(ConfigFile))
    slurmd_spooldir: str | None = wire(Str, means=M.path)


@message("REQUEST_RECONFIGURE_WITH_CONFIG", since=V.v22_05)
class RequestReconfigureWithConfig(ResponseConfig):
    """Gives configless nodes new files, and tells them to read these."""


@message("REQUEST_RECONFIGURE_SACKD")
class RequestReconfigureSackd(ResponseConfig):
    """Gives new files to sackd on a login node."""
