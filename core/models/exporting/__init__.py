"""`models export`: a model as one ONNX file that scores without Fauxlens."""
