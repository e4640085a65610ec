"""Writes a capture again, packet for packet, with some messages changed or taken out.

`selection` decides which frames stay, and `messages` builds them anew. That moves every later
byte of the connection, so `streams` maps each old position to its new one, and by that map
`packets` gives each packet its new payload, sequence number and acknowledgement. A retransmission
thus stays one. `rewriter` holds the packets back meanwhile, since a frame may end in a later one.
`headers` builds IP and TCP headers, `formats` spells pcap and pcapng, and `outputs` has the files.
"""
