"""What surrounds a message's body, parsed and built with no I/O. Each format is stated here once.

A *payload* is a u16 type number and a body (`payloads`), or a whole RPC (`rpc`). On the network, a
*frame* is a u32 length and a payload (`frames`). A *persistent connection* (`dbd`) opens with one
RPC, and then carries plain payloads, some of which are *batches* of others (`batches`).

`sources` finds these things in damaged or partial input. Clients and fakes loop around them.
"""
