#!/usr/bin/env python3
"""Usage: oci_image.py ROOT ARCHITECTURE NAME:TAG OUTPUT [ENTRYPOINT...]

Packs a folder as an image of one layer, in the OCI layout, with no engine and no rights. The archive
also has the index that `docker load` read before Docker 25.
"""

import hashlib
import io
import json
import sys
import tarfile

TYPE = "application/vnd.oci.image"


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def layer_of(root: str) -> bytes:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.add(root, ".", filter=owned_by_root)
    return layer.getvalue()


def files_of(root: str, architecture: str, name: str, entrypoint: list[str]) -> dict[str, bytes]:
    files = {}

    def add(kind: str, content: bytes) -> dict[str, object]:
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"mediaType": f"{TYPE}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    def encoded(value: object) -> bytes:
        return json.dumps(value).encode()

    layer = add("layer.v1.tar", layer_of(root))
    settings = {
        "os": "linux",
        "architecture": architecture,
        "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/bin"], "WorkingDir": "/tmp"},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    config = add("config.v1+json", encoded(settings))
    layer_path, config_path = files
    parts = {"mediaType": f"{TYPE}.manifest.v1+json", "config": config, "layers": [layer]}
    manifest = add("manifest.v1+json", encoded({"schemaVersion": 2, **parts}))
    manifest["annotations"] = {
        "io.containerd.image.name": name,
        "org.opencontainers.image.ref.name": name,
    }
    for_docker = {"Config": config_path, "RepoTags": [name], "Layers": [layer_path]}
    return files | {
        "oci-layout": encoded({"imageLayoutVersion": "1.0.0"}),
        "index.json": encoded({"schemaVersion": 2, "manifests": [manifest]}),
        "manifest.json": encoded([for_docker]),
    }


def main(root: str, architecture: str, name: str, output: str, *entrypoint: str) -> None:
    with tarfile.open(output, "w") as archive:
        for path, content in files_of(root, architecture, name, list(entrypoint)).items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[4:] else sys.exit(__doc__)
