"""What strace puts before each call: the pid and the time."""

PREFIX = (
    rb"[ \t]{0,20}(?:\[pid +(?P<bracketed>\d{1,10})(?:<[^>]*>)?\]"
    rb"|(?P<pid>\d{1,7})(?:<[^>]*>)?[ \t])?"
    rb"[ \t]{0,20}(?:(?P<clock>\d\d:\d\d:\d\d(?:\.\d{1,9})?)[ \t]+"
    rb"|(?P<seconds>\d{1,11}(?:\.\d{1,9})?)[ \t]+)?(?:\(\+ *[\d.]+\) )?(?:\[[ \da-f?]+\] ){0,2}"
)
COLOURS = rb"\x1b\[[\d;]*m"
