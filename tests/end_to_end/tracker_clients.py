"""The trackers' own libraries at work, under the Python that has them.

Usage: tracker_clients.py FUNCTION, with its arguments as JSON on standard input. Prints its result as JSON.
"""

import json
import sys


def read_with_tensorboard(folder):
    from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
    from tensorboard.plugins.hparams import metadata

    reader = EventMultiplexer().AddRunsFromDirectory(folder)
    reader.Reload()
    runs = {}
    for name, tags in reader.Runs().items():
        session = reader.PluginRunToTagToContent("hparams")[name]
        start = metadata.parse_session_start_info_plugin_data(session[metadata.SESSION_START_INFO_TAG])
        end = metadata.parse_session_end_info_plugin_data(session[metadata.SESSION_END_INFO_TAG])
        runs[name] = {
            "scalars": {tag: [point.value for point in reader.Scalars(name, tag)] for tag in tags["scalars"]},
            "hparams": {
                key: getattr(value, value.WhichOneof("kind")) for key, value in start.hparams.items()
            },
            "succeeded": end.status == 1,
            "ended": end.end_time_secs,
        }
    return runs


def log_with_wandb(run, config):
    """Logs a run like one that trawl made, then lists it, deletes it and lists the reports."""
    import wandb

    quiet = wandb.Settings(
        x_disable_stats=True, x_disable_meta=True, x_save_requirements=False, console="off"
    )
    with wandb.init(
        project=run["project"],
        id=run["name"],
        name=run["displayName"],
        group=run["groupName"],
        job_type=run["jobType"],
        config=config,
        settings=quiet,
    ) as logged:
        for row in run["history"]:
            logged.log({name: value for name, value in row.items() if not name.startswith("_")})
    api = wandb.Api()
    path = f"{run['entity']}/{run['project']}"
    (found,) = api.runs(path, filters={"config.sweep_id": config["sweep_id"]}, lazy=False)
    found.delete()
    list(api.reports(path))


def schema_used_by(queries):
    """Every field and argument that they name, with the type of each variable that they pass."""
    import graphql
    from graphql.language import ast

    def arguments(path, pairs, types):
        for pair in pairs:
            place = f"{path}({pair.name.value})"
            yield place
            if isinstance(pair.value, ast.ObjectValueNode):
                yield from arguments(place, pair.value.fields, types)
            elif isinstance(pair.value, ast.VariableNode):
                yield f"{place}: {types[pair.value.name.value]}"

    def fields(path, parent, types, fragments):
        for node in parent.selection_set.selections if parent.selection_set else []:
            if isinstance(node, ast.FragmentSpreadNode):
                yield from fields(path, fragments[node.name.value], types, fragments)
            elif isinstance(node, ast.FieldNode):
                yield (place := f"{path}.{node.name.value}")
                yield from arguments(place, node.arguments, types)
                yield from fields(place, node, types, fragments)

    used = set()
    for query in queries:
        definitions = graphql.parse(query).definitions
        fragments = {
            one.name.value: one for one in definitions if isinstance(one, ast.FragmentDefinitionNode)
        }
        (call,) = [one for one in definitions if isinstance(one, ast.OperationDefinitionNode)]
        types = {
            one.variable.name.value: graphql.print_ast(one.type) for one in call.variable_definitions or []
        }
        used.update(fields(call.operation.value, call, types, fragments))
    return sorted(used)


print(json.dumps(globals()[sys.argv[1]](*json.load(sys.stdin))))
