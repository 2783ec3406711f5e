"""ShapeNetPart's categories and parts. The release only numbers the parts, in this order."""

from itertools import count

_NAMES = {
    "Airplane": ["body", "wing", "tail", "engine"],
    "Bag": ["handle", "body"],
    "Cap": ["crown", "peak"],
    "Car": ["roof", "hood", "wheel", "body"],
    "Chair": ["back", "seat", "leg", "arm"],
    "Earphone": ["earpiece", "headband", "cable"],
    "Guitar": ["head", "neck", "body"],
    "Knife": ["blade", "handle"],
    "Lamp": ["base", "shade", "canopy", "tube"],
    "Laptop": ["keyboard", "screen"],
    "Motorbike": ["tank", "seat", "wheel", "handlebar", "light", "frame"],
    "Mug": ["handle", "body"],
    "Pistol": ["barrel", "grip", "trigger"],
    "Rocket": ["body", "fin", "nose"],
    "Skateboard": ["wheel", "deck", "truck"],
    "Table": ["top", "leg", "storage"],
}
_numbers = count()
CLASSES = list(_NAMES)
PARTS = [[next(_numbers) for _ in names] for names in _NAMES.values()]
PART_NAMES = [name for names in _NAMES.values() for name in names]
