"""Run by label-studio-ml's Python: a model that learns each label's colour, and boxes the pixels of that colour."""

import sys

from label_studio_ml.api import init_app
from label_studio_ml.model import LabelStudioMLBase
from PIL import Image, ImageChops, ImageFilter


class ColourModel(LabelStudioMLBase):
    def fit(self, tasks, data, **kwargs):
        picture, colours = self._picture(data["task"]), {}
        for region in data["annotation"]["result"]:
            box = region["value"]
            x, y = box["x"] + box["width"] * 0.8, box["y"] + box["height"] * 0.4
            colours[box["rectanglelabels"][0]] = picture.getpixel((x * picture.width / 100, y * picture.height / 100))
        return {"colours": colours}

    def predict(self, tasks, **kwargs):
        return [
            {"result": list(self._regions(self._picture(task))), "score": 0.5, "model_version": "colours"}
            for task in tasks
        ]

    def _picture(self, task):
        return Image.open(self.get_local_path(task["data"]["image"])).convert("RGB")

    def _regions(self, picture):
        [(name, tag)] = self.parsed_label_config.items()
        for label, colour in sorted(self.train_output.get("colours", {}).items()):
            difference = ImageChops.difference(picture, Image.new("RGB", picture.size, tuple(colour))).convert("L")
            if corners := difference.point(lambda level: 255 * (level < 15)).filter(ImageFilter.MinFilter()).getbbox():
                left, top, right, bottom = (100 * at / side for at, side in zip(corners, picture.size * 2, strict=True))
                value = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rectanglelabels": [label]}
                names = {"from_name": name, "to_name": tag["to_name"][0]}
                yield {**names, "type": "rectanglelabels", "value": value, "score": 0.9}


if __name__ == "__main__":
    init_app(ColourModel, model_dir="models").run(sys.argv[1], int(sys.argv[2]))
