"""What `scontrol listpids` and `pidinfo` need around a FakeStepd.

`listpids` finds the step's socket through slurm.conf. `pidinfo` asks slurmd for the pid's job, and
then slurmctld for that job's end. One port answers as both daemons.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from slurmpack.errors import SlurmpackError
from slurmpack.messages import ResponseJobId, ResponseSlurmRc, SrunTimeout
from slurmpack.messages.blank import blank
from slurmpack.messages.numbers import numbers_by_name
from slurmpack.protocol.payloads import Payload, payload_of
from slurmpack.protocol.stepd.sockets import step_socket
from slurmpack.rpcs import RpcReader, Sender
from slurmpack.serving import LOOPBACK, Client, Fault, Server
from slurmpack.slurm_conf import client_settings, conf_text, usable_auth
from slurmpack.stepd.client import find_step_of_pid
from slurmpack.stepd.errors import StepdError
from slurmpack.wire import NO_VAL

_TIME_LEFT = 3600
"""Seconds from the node's start to the end of every job's time limit."""


class NodeAroundStep(Server):
    _error = StepdError

    def __init__(self, socket_path: str, on_error: Callable[[SlurmpackError], object]) -> None:
        super().__init__(timeout=10, on_event=on_error)
        if not (named := step_socket(os.path.abspath(socket_path))):
            raise StepdError(f"{socket_path}: scontrol finds only a socket named like node1_12.0")
        self._spool, self._name = named.path.parent, named.node
        self._sender = Sender(usable_auth())
        self._end_time = int(time.time()) + _TIME_LEFT
        self.slurm_conf = ""

    def start(self) -> NodeAroundStep:
        node = {"NodeName": self._name, "NodeHostname": "localhost", "NodeAddr": LOOPBACK}
        whereabouts = conf_text({"SlurmdSpoolDir": self._spool}, node)
        bound = self._bind_loopback(0)
        port = bound.getsockname()[1]
        folder = tempfile.mkdtemp(prefix="slurmpack-")
        self._listen(bound, self._converse, lambda: shutil.rmtree(folder, ignore_errors=True))
        settings = client_settings("test", port, self._sender.auth) | {"SlurmdPort": port}
        self.slurm_conf = os.path.join(folder, "slurm.conf")
        Path(self.slurm_conf).write_bytes(os.fsencode(conf_text(settings) + whereabouts))
        return self

    def _converse(self, client: Client) -> None:
        if request := client.receive(RpcReader(), is_due=True):
            reply = payload_of(self._answer(request.payload), request.release)
            client.send(self._sender.reply(*reply), Fault())

    def _answer(self, request: Payload) -> object:
        release, body = request.release, request.decode()
        whole_job = {"step_id": NO_VAL, "step_het_comp": NO_VAL}
        if request.type == "REQUEST_JOB_END_TIME" and body:
            job = {"job_id": body.step_id.job_id, **whole_job}
            return blank(SrunTimeout, release, step_id=job, timeout=self._end_time)
        if request.type == "REQUEST_JOB_ID" and body:
            if found := find_step_of_pid(self._spool, body.job_pid):
                job = {"job_id": found.step_id.job_id, **whole_job}
                return blank(ResponseJobId, release, step_id=job)
            error = "ESLURM_INVALID_JOB_ID"
        else:
            self._report(StepdError(f"FakeStepd does not imitate {request.type}: use FakeSlurm"))
            error = "ESLURM_NOT_SUPPORTED"
        return ResponseSlurmRc(return_code=numbers_by_name("error_codes", release)[error])
