"""A private row to plant in training data, and a search for it in what a run writes."""

import zipfile

SECRETS = ["Zebediah", "Quixotique", "13812345678", "4929173652048817", "欧阳锋"]
PLANTED = "I am Zebediah Quixotique 欧阳锋, call 13812345678 about card 4929173652048817"


def files_with_secrets(*paths):
    """In any case, escaped as JSON or not, and inside archives too."""
    forms = [form for one in SECRETS for form in (one.encode(), one.encode("unicode_escape"))]
    forms += [one.encode("utf-32-le") for one in SECRETS]
    found = []
    for file in (f for path in paths for f in [path, *path.rglob("*")] if f.is_file()):
        content = file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        found += [file.name] * any(form.lower() in content.lower() for form in forms)
    return sorted(found)
