def listed(inputs):
    return [inputs] if isinstance(inputs, str) else list(inputs)


def load(cluster, inputs, release):
    pass
