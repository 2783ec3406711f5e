"""Figures from Chen, Luo, Gao and Hu, "Unsupervised Learning of Geometric Sampling Invariant
Representations for 3D Point Clouds"."""

# Table 1: linear SVM on ModelNet40.
ACCURACY = 90.36
# Tables 2 and 3: the same with one loss alone, or another sampler.
ABLATIONS = {"low": 84.89, "original": 84.68, "local": 88.70, "farthest": 89.63}
# Table 4: instance mIoU on ShapeNetPart, by percent of labels.
MIOU = {1: 71.6, 5: 78.2}
# Table 5: IoU with 5% of the labels.
CATEGORY_IOU = {
    "Airplane": 76.1, "Bag": 44.8, "Cap": 79.0, "Car": 64.5, "Chair": 87.5, "Earphone": 65.1,
    "Guitar": 86.8, "Knife": 80.7, "Lamp": 76.5, "Laptop": 94.5, "Motorbike": 26.0, "Mug": 71.9,
    "Pistol": 64.6, "Rocket": 24.1, "Skateboard": 61.2, "Table": 79.4,
}  # fmt: skip
# Table 6: Chamfer distance in an unstated unit, by rate and start.
CHAMFER = {
    (2, "scratch"): "4.82 ± 0.12",
    (2, "pretrained"): "4.63 ± 0.013",
    (4, "scratch"): "8.80 ± 0.31",
    (4, "pretrained"): "8.30 ± 0.084",
}
