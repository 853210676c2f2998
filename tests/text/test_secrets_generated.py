"""Generated secrets are hidden whole, and masking again changes nothing."""

import random

import pytest

from nodgate.text.secrets import mask_arguments
from support.generated_secrets import GENERATORS, PLACES, QUOTED_PLACES, WITH_SPACES, missed

EACH = 60


@pytest.mark.parametrize("name", PLACES)
def test_99_percent_are_hidden_whole(name):
    assert len(missed(PLACES[name], name, EACH)) <= 0.01 * EACH * len(GENERATORS)


@pytest.mark.parametrize("name", QUOTED_PLACES)
def test_quoted_salts_with_spaces_are_hidden(name):
    assert len(missed(QUOTED_PLACES[name], name, 3000, WITH_SPACES)) <= 30


@pytest.mark.parametrize("name", PLACES)
def test_masking_is_idempotent(name):
    r = random.Random(name)
    for generate in [*GENERATORS.values()] * 3:
        arguments, secret_file = PLACES[name](generate(r))
        masked = mask_arguments(arguments, secret_file)
        assert mask_arguments(masked, secret_file) == masked
