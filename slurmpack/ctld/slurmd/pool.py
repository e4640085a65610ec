"""A FakeSlurm's real slurmds, which share one slurm.conf and so start together."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from slurmpack.ctld.configuration import Configuration
from slurmpack.ctld.slurmd import settings
from slurmpack.ctld.slurmd.agent import POLL_SECONDS, SLURMD_STOPPED, Agent
from slurmpack.ctld.slurmd.daemon import TIMEOUT, Slurmd, find_slurmd, host_address
from slurmpack.rpcs import Auth
from slurmpack.serving import LOOPBACK


class Pool:
    def __init__(self, agent: Agent, configuration: Configuration, auth: Auth) -> None:
        self._agent, self._configuration, self._auth = agent, configuration, auth
        self.slurmds: dict[str, Slurmd] = {}
        """All that were ever started, for their logs."""
        self._plugins: dict[str, list[str]] = {}
        agent.cluster.diagnosis = lambda: "".join(each.excerpt() for each in self.slurmds.values())

    def start(
        self,
        names: list[str],
        config: Mapping[str, object],
        spank: settings.Plugin | Iterable[settings.Plugin],
        add_node: Callable[[str], object],
    ) -> None:
        """Start slurmds. Running ones restart: slurmd reads other nodes' ports only once."""
        agent, configuration, cluster = self._agent, self._configuration, self._agent.cluster
        given, plugins = settings.checked(config), self._plugins | settings.plugins_in(spank)
        folder = Path(configuration.path).with_name("slurmd")
        wanted = settings.merged(folder, configuration.settings, given)
        (program, release), address = find_slurmd(), host_address(self._auth)
        if agent.runs:
            raise ValueError("slurmds can't be started while jobs run on others: start them first")
        for name in names:
            if name not in cluster.nodes:
                add_node(name)
        folder.mkdir(exist_ok=True)
        settings.write_plugin_stack(folder, wanted, plugins)
        settings.disable_cgroups(configuration.path, release)
        names = list(dict.fromkeys((*agent.slurmds, *names)))
        before, configuration.settings = configuration.settings, wanted
        self.stop()
        try:
            for name in names:
                agent.slurmds[name] = self.slurmds[name] = Slurmd(name, release, folder, address)
            self._launch(program)
        except BaseException:
            configuration.settings = before
            self.stop()
            raise
        if address != LOOPBACK and address.startswith("127."):
            # slurmstepd would call srun back at 127.0.0.1, so srun must listen there too.
            settings.set_option(wanted, "CommunicationParameters", settings.ONE_ADDRESS, False)
            configuration.write()
        for node in cluster.nodes_named(names):
            if node.reason == SLURMD_STOPPED:
                node.resume()
        agent.settings, self._plugins = wanted, plugins
        agent.start()

    def _launch(self, program: str) -> None:
        configuration, cluster = self._configuration, self._agent.cluster
        slurmds = list(self._agent.slurmds.values())
        for slurmd in slurmds:
            info = cluster.nodes[slurmd.name].info
            configuration.real_nodes[slurmd.name] = {
                "NodeName": slurmd.name,
                # `scontrol listpids` and `pidinfo` take the first node for this host's own.
                "NodeHostname": "localhost" if slurmd is slurmds[0] else slurmd.name,
                "NodeAddr": slurmd.address,
                "Port": slurmd.port,
                "Sockets": 1,
                "CoresPerSocket": info.cpus,
                "RealMemory": info.real_memory,
            }
        configuration.settings["SlurmdPort"] = slurmds[0].port
        configuration.write()
        for slurmd in slurmds:
            slurmd.start(program, configuration.path)
        deadline = time.monotonic() + TIMEOUT
        for slurmd in slurmds:
            while not slurmd.has_registered:
                if (status := slurmd.exit_status) is not None:
                    raise slurmd.error(f"stopped with status {status} as it started")
                if time.monotonic() > deadline:
                    raise slurmd.error(f"did not register within {TIMEOUT} s")
                cluster.lock.wait(POLL_SECONDS)

    def stop(self) -> None:
        self._agent.stop()
        if self._configuration.real_nodes:
            self._configuration.real_nodes.clear()
            self._configuration.write()
