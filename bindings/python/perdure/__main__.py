from ._programs import perdure

perdure()
