"""A whole service for a target, on loopback in a scratch folder."""

import logging
from contextlib import asynccontextmanager, closing
from logging.handlers import BufferingHandler

from support.world import World


@asynccontextmanager
async def service(config):
    """Yields it, and the errors that it logs."""
    world, logger = World(config), logging.getLogger("nodgate")
    with closing(BufferingHandler(10**6)) as errors:
        errors.setLevel(logging.ERROR)
        logger.addHandler(errors)
        try:
            yield await world.start(), errors.buffer
        finally:
            logger.removeHandler(errors)
            await world.close()
