"""The selection, under the name that the command imports."""

from slurmpack.jobs.selection import Selection, parse_jobs, parse_list, parse_states

__all__ = ["Selection", "parse_jobs", "parse_list", "parse_states"]
