"""Two small models, written by hand in the formats of XGBoost and LightGBM."""

import struct

# If colour is "red" it gives 4. Otherwise it gives 1 for a size below 2 or missing, and else 2.
XGBOOST = {
    "learner": {
        "attributes": {},
        "feature_names": ["size", "colour"],
        "gradient_booster": {
            "name": "gbtree",
            "model": {
                "cats": {
                    "enc": [
                        {"offsets": [], "values": []},
                        {"offsets": [0, 4, 7], "values": list(b"bluered")},
                    ]
                },
                "tree_info": [0],
                "trees": [
                    {
                        "categories": [1],
                        "categories_nodes": [0],
                        "categories_segments": [0],
                        "categories_sizes": [1],
                        "default_left": [1, 1, 0, 0, 0],
                        "left_children": [1, 3, -1, -1, -1],
                        "right_children": [2, 4, -1, -1, -1],
                        "split_conditions": [float("nan"), 2.0, 3.5, 0.5, 1.5],
                        "split_indices": [1, 0, 0, 0, 0],
                        "split_type": [1, 0, 0, 0, 0],
                        "tree_param": {"size_leaf_vector": "1"},
                    }
                ],
            },
        },
        "learner_model_param": {"base_score": "[5E-1]", "num_class": "0", "num_feature": "2"},
        "objective": {"name": "reg:squarederror"},
    },
    "version": [3, 1, 0],
}

# The same, but that a size of exactly 2 gives 1.
LIGHTGBM = """tree
version=v4
num_tree_per_iteration=1
max_feature_idx=1
objective=regression
feature_names=size colour

Tree=0
num_leaves=3
num_cat=1
split_feature=1 0
threshold=0 2
decision_type=1 10
left_child=-1 -2
right_child=1 -3
leaf_value=4 1 2
cat_boundaries=0 1
cat_threshold=2
is_linear=0

end of trees

parameters:
[categorical_feature: 1]
end of parameters

pandas_categorical:[["bl\\u00fce", "red"]]
"""


def ubjson(value: object) -> bytes:
    def counted(text: str) -> bytes:
        return b"L" + struct.pack(">q", len(text.encode())) + text.encode()

    if isinstance(value, dict):
        return b"{" + b"".join(counted(key) + ubjson(each) for key, each in value.items()) + b"}"
    if not isinstance(value, list):
        return b"S" + counted(str(value))
    count = b"#l" + struct.pack(">i", len(value))
    for kind, marker, code in (int, b"l", "i"), (float, b"d", "f"):
        if all(isinstance(each, kind) for each in value):
            return b"[$" + marker + count + struct.pack(f">{len(value)}{code}", *value)
    return b"[" + count + b"".join(map(ubjson, value))
