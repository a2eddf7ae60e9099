"""An OPC UA server for tests. opcua.go starts it, and changes its values over a control socket."""

import asyncio
import base64
import json
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.common.utils import ServiceError

Node = dict[str, Any]

FROM_JSON: dict[str, Callable[[Any], Any]] = {
    "Double": float,
    "Float": float,
    "DateTime": datetime.fromisoformat,
    "ByteString": base64.b64decode,
    "LocalizedText": ua.LocalizedText,
}


def variant(node: Node) -> ua.Variant:
    value = node["value"]
    if value is None:
        return ua.Variant()
    convert = FROM_JSON.get(node["type"], lambda same: same)
    value = [convert(item) for item in value] if isinstance(value, list) else convert(value)
    return ua.Variant(value, ua.VariantType[node["type"]])


async def set_value(server: Server, node: Node) -> None:
    now = datetime.now(timezone.utc)
    source_time = datetime.fromisoformat(node["source_time"]) if "source_time" in node else now
    # asyncua holds a null only under a bad status.
    default_status = "BadNoData" if node["value"] is None else "Good"
    status = ua.StatusCode(getattr(ua.StatusCodes, node.get("status", default_status)))
    value = ua.DataValue(variant(node), status, SourceTimestamp=source_time, ServerTimestamp=now)
    await server.get_node(node["id"]).write_attribute(ua.AttributeIds.Value, value)


async def add_node(server: Server, folder: ua.NodeId, node: Node) -> None:
    node_id = ua.NodeId.from_string(node["id"])
    name = ua.QualifiedName(str(node_id.Identifier), node_id.NamespaceIndex)
    data_type = ua.NodeId(ua.VariantType[node["type"]].value)
    variable = await server.get_node(folder).add_variable(node_id, name, variant(node), datatype=data_type)
    await variable.set_writable()
    await set_value(server, node)


async def limit_reads(server: Server, limit: int) -> None:
    """Declares the limit, and enforces it, which asyncua does not."""
    declared = server.get_node(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
    await declared.write_value(ua.Variant(limit, ua.VariantType.UInt32))
    service = server.iserver.attribute_service
    read = service.read

    def limited_read(params: ua.ReadParameters) -> list[ua.DataValue]:
        if 0 < limit < len(params.NodesToRead):
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        if limit > 0:
            print("read", len(params.NodesToRead), flush=True)
        return read(params)

    service.read = limited_read


def break_subscriptions(server: Server, how: str) -> None:
    for subscription in server.iserver.subscription_service.subscriptions.values():
        if how == "mute":
            subscription.has_published_results = lambda: False
        else:
            subscription.monitored_item_srv.delete_all_monitored_items()


async def serve(url: str, control: str, namespace: str, options_path: str) -> None:
    options = json.loads(Path(options_path).read_bytes())
    server = Server()
    await server.init()
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    await server.register_namespace(namespace)
    folder = server.nodes.objects
    for count, node in enumerate(options.get("nodes", [])):
        # asyncua takes quadratic time to fill one folder.
        if count > 0 and count % 100 == 0:
            folder = await server.nodes.objects.add_folder(2, f"From{count}")
        await add_node(server, folder.nodeid, node)
    await limit_reads(server, options["max_nodes_per_read"])

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            if not (line := await reader.readline()):
                return
            request = json.loads(line)
            result = None
            if request["action"] == "set":
                await set_value(server, request["node"])
            elif request["action"] != "get":
                break_subscriptions(server, request["action"])
            else:
                result = await server.get_node(request["node"]["id"]).read_value()
            writer.write(json.dumps(result, default=str).encode() + b"\n")

    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    host, port = control.split(":")
    await server.start()
    await asyncio.start_server(answer, host, int(port), limit=1 << 26)
    await stopped.wait()
    await server.stop()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
