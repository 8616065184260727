"""Programs that the deployments are checked with."""

import asyncio

import rattler

from tabmate.runtime.downloads import build_once


def from_conda_forge(name, packages):
    """The folder of these packages' programs, which are fetched once."""

    async def install(folder):
        found = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(found, folder, show_progress=False)

    return build_once(name, lambda folder: asyncio.run(install(folder))) / "bin"
