# One image for every role: worker, search, console, coordinator and the sample campus.
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# The dependencies come first, so that a change to the source does not install them again.
# MODEL, a name on Hugging Face, adds search by meaning: the extra, and that model.
ARG MODEL=""
COPY pyproject.toml constraints.txt /src/
RUN cd /src \
    && python -c 'import sys, tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p["dependencies"], *p["optional-dependencies"]["semantic"] * bool(sys.argv[1]), sep="\n")' "$MODEL" >requirements.txt \
    && pip install -r requirements.txt -c constraints.txt

# A new volume takes the owner of the folder that it is mounted on.
COPY . /src
RUN pip install --no-deps /src \
    && useradd --uid 10001 --user-group --create-home quadrank \
    && install -d -o quadrank -g quadrank -m 700 /data /secret

USER 10001:10001
WORKDIR /home/quadrank
RUN [ -z "$MODEL" ] || python -c 'import sys; from webcore.embedding import ModelFiles; ModelFiles(sys.argv[1])' "$MODEL"
ENV QUADRANK_DATA=/data
EXPOSE 7070 8000 8001
ENTRYPOINT ["quadrank"]
CMD ["--help"]
