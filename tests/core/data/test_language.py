"""An English encoder needs evidence of English."""

import pytest

from padless.data.language import detect_language

FOREIGN = {
    "Spanish": "pedido cancelado|talla incorrecta|precio justo|caja rota|cobro doble|todo bien",
    "German": "Paket verloren|falsche Farbe|Preis passt|Akku schwach|doppelt abgebucht|alles gut",
    "Swahili": "pesa haijafika|bidhaa nzuri|nimepoteza kadi|bei nafuu|mtandao mbovu|karibu tena",
    "Tagalog": "maganda ang tela|kulang ang padala|nawala ang pera|mura lang|maraming salamat po",
    "Turkish": "kargo gelmedi|fiyat uygun|kart kayip|beden yanlis|iade istiyorum|harika urun",
    "none": "1234|A17-B|:-)|42 17|😀|000",
}
ENGLISH = {
    "products": "wool socks|kitchen scale|phone charger|bath towel|office chair|rain jacket",
    "commands": "block card|track parcel|new password|close account|wrong size|late delivery",
    "tweets": "omg so tired lol|@sam u coming 2nite?|best day ever http://t.co/x1|gonna miss u",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_short_texts_in_other_languages_are_not_english(name):
    assert detect_language(FOREIGN[name].split("|") * 20) == "other"


@pytest.mark.parametrize("name", ENGLISH)
def test_short_english_is_english(name):
    assert detect_language(ENGLISH[name].split("|") * 20) == "english"


def test_a_sizeable_minority_needs_a_multilingual_model_and_a_stray_row_does_not(english):
    swahili = FOREIGN["Swahili"].split("|")
    assert detect_language(english + swahili) == "other"
    assert detect_language(english * 10 + swahili) == "english"
