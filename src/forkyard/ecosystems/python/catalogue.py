"""What is commonly known about packages on the index."""

import re

from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Minor

_TOOLS = re.compile(
    r"(.*-)?(sphinx|mkdocs|flake8|pylint|mypy).*|types-.*|.*-stubs|pytest-(black.*|ruff|isort"
    r"|pep8|pycodestyle|pydocstyle|flakes|checkdocs|azurepipelines|github-actions-.*|sugar|watch.*"
    r"|enabler|perf)|(tox|nox|pre-commit|poetry|hatch|pdm|myst|jupyterlab|codecov|codacy)(-.*)?"
    r"|black|blacken-docs|isort|ruff|yapf|autopep8|autoflake|pyupgrade|pycodestyle|pep8(-naming)?"
    r"|pydocstyle|pyflakes|pyright|pyre-check|pytype|basedpyright|ty|pyrefly|prek|bandit|safety"
    r"|codespell|doc8|darglint|vulture|interrogate|deptry|pip-audit|hacking|furo|alabaster"
    r"|numpydoc|pdoc3?|towncrier|reno|scriv|twine|bump2?version|bump-my-version|bumpver|commitizen"
    r"|python-semantic-release|zest-releaser|check-manifest|check-wheel-contents|readme-renderer"
    r"|cibuildwheel|pip-tools|pip-compile-multi|pipenv|uv|pip|(python-)?coveralls|invoke|ipdb|pudb"
    r"|pdbpp|ipython|jupyter|notebook|pyinstaller|asv"
)
_HEAVY = re.compile(
    r"(torch|tensorflow|jax|nvidia|cupy|cudf|paddle|mxnet|pytorch).*|pyspark|ray|vllm|triton|timm|peft"
    r"|sentence-transformers|accelerate|lightning|flax|openai-whisper|ultralytics|deepspeed"
)
_NAMESPACES = re.compile(
    r"google(\.cloud)?|azure(\.\w+)?|ruamel|zope|jaraco|backports|sphinxcontrib"
    r"|opentelemetry(\.(exporter|instrumentation))?|llama_index(\.\w+s)?"
)
_TEST_TOOLS = re.compile(r"pytest(-.*)?|coverage|hypothesis|mock|freezegun|pluggy|py")

# An import's name is only a guess at a package's, and anyone can register the wrong guess. So
# only packages that are known to provide their module are ever installed for an import.
_SAME_NAME = """
    aiofiles aiohttp aioresponses aiosqlite alembic anyio arrow asgiref asynctest bcrypt boto3
    botocore cachetools celery certifi cffi chardet click cloudpickle colorama cryptography cython
    ddt decorator deepdiff dill dirty_equals django docopt docutils faker fastapi filelock flaky
    flask flask_cors flask_login flask_sqlalchemy flexmock freezegun fsspec gevent greenlet h5py
    html5lib httpretty httpx hypothesis idna inline_snapshot jinja2 joblib jsonschema loguru lxml
    markdown markupsafe marshmallow matplotlib mock more_itertools moto mpmath msgpack networkx
    nltk nose numpy openpyxl orjson packaging pandas parameterized pendulum pexpect platformdirs
    pretend psutil pyarrow pydantic pydantic_settings pyfakefs pygments pymongo pyparsing pytest
    pytest_asyncio pytest_benchmark pytest_django pytest_httpx pytest_mock pytz redis regex
    requests requests_mock responses respx rich scipy seaborn simplejson six sortedcontainers
    sqlalchemy starlette structlog sympy syrupy tabulate tenacity termcolor testfixtures
    testscenarios testtools time_machine toml tomli tomli_w tomlkit toolz tornado tqdm trio trustme
    twisted typeguard typer typing_extensions ujson unittest2 urllib3 uvicorn websockets webtest
    werkzeug wrapt xarray xmltodict babel blinker dateparser datasets emoji fakeredis graphviz
    gunicorn inflection isodate mongomock netaddr numba openai paramiko peewee plotly polars
    semantic_version semver shapely statsmodels tiktoken tzlocal unidecode watchdog xlrd anthropic
    accelerate diffusers einops peft safetensors timm torchaudio torchvision transformers
"""
_OTHER_NAME = {
    "attr": "attrs",
    "attrs": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "factory": "factory-boy",
    "git": "gitpython",
    "hamcrest": "pyhamcrest",
    "jwt": "pyjwt",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "rest_framework": "djangorestframework",
    "setuptools": "setuptools",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "vcr": "vcrpy",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "Cryptodome": "pycryptodomex",
    "Levenshtein": "python-levenshtein",
    "MySQLdb": "mysqlclient",
    "OpenGL": "pyopengl",
    "Xlib": "python-xlib",
    "absl": "absl-py",
    "cairo": "pycairo",
    "discord": "discord-py",
    "dns": "dnspython",
    "docx": "python-docx",
    "faiss": "faiss-cpu",
    "ffmpeg": "ffmpeg-python",
    "fitz": "pymupdf",
    "gi": "pygobject",
    "github": "pygithub",
    "google.protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "grpc": "grpcio",
    "hydra": "hydra-core",
    "jose": "python-jose",
    "magic": "python-magic",
    "mpl_toolkits": "matplotlib",
    "multipart": "python-multipart",
    "nacl": "pynacl",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "quaternion": "numpy-quaternion",
    "pywt": "pywavelets",
    "slugify": "python-slugify",
    "socks": "pysocks",
    "speech_recognition": "speechrecognition",
    "telegram": "python-telegram-bot",
    "umap": "umap-learn",
    "usb": "pyusb",
    "websocket": "websocket-client",
    "whisper": "openai-whisper",
}

_FIRST_VERSIONS = {
    "numpy": "1.14.5 1.17.3 1.19.3 1.21.2 1.23.2 1.26.0 2.1.0 2.3.2",
    "scipy": "1.1.0 1.3.2 1.5.4 1.7.2 1.9.2 1.11.2 1.14.1 1.16.1",
    "pandas": "0.23.2 0.25.2 1.1.3 1.3.3 1.5.0 2.1.1 2.2.3 2.3.3",
    "torch": "0.4.1 1.4.0 1.7.1 1.11.0 2.0.0 2.2.0 2.5.0 2.9.0",
    "pillow": "5.2.0 6.2.1 8.0.0 8.3.2 9.3.0 10.1.0 11.0.0 11.3.0",
    "pyyaml": "3.13 5.1 5.3 6.0 6.0 6.0.1 6.0.2 6.0.2",
    "pydantic": "0.1 1.0 1.7 1.9 1.10 1.10 2.8 2.12",
    "werkzeug": "0.1 0.15.5 0.15.5 0.15.5 0.15.5 0.15.5 0.15.5 3.0",
    "django": "1.11.17 2.2 2.2 3.2 3.2 3.2 4.2 5.2",
    "pytest": "3.0 4.6 4.6 6.2.5 6.2.5 7.3.2 7.3.2 8.0",
    # These have no wheel before then, and take minutes or hours to compile.
    "aiohttp": "3.4.0 3.7.0 3.7.0 3.8.0 3.8.2 3.9.0 3.10.5 3.13.0",
    "duckdb": "0.1.0 0.2.1 0.2.3 0.3.2 0.6.0 0.10.0 1.1.1 1.4.2",
    "faiss-cpu": "1.5.3 1.6.1 1.6.4 1.7.2 1.7.3 1.8.0 1.10.0 1.12.0",
    "grpcio": "1.13.0 1.24.3 1.33.1 1.41.0 1.49.0 1.59.0 1.66.2 1.75.1",
    "h5py": "2.8.0 2.9.0 3.0.0 3.6.0 3.8.0 3.10.0 3.12.0 3.15.0",
    "lxml": "4.2.2 4.4.1 4.5.2 4.6.3 4.9.1 4.9.3 5.3.0 6.0.1",
    "matplotlib": "2.2.2 3.1.2 3.3.3 3.5.0 3.6.0 3.7.3 3.9.2 3.10.5",
    "numba": "0.39.0 0.47.0 0.53.0 0.55.0 0.57.0 0.59.0 0.61.0 0.63.0",
    "onnxruntime": "0.1.2 1.2.0 1.7.0 1.12.0 1.15.0 1.17.0 1.20.0 1.24.1",
    "psycopg2-binary": "2.7.5 2.8.4 2.8.6 2.9.1 2.9.5 2.9.9 2.9.10 2.9.11",
    "pyarrow": "0.11.0 0.16.0 3.0.0 6.0.0 10.0.1 14.0.0 18.0.0 22.0.0",
    "scikit-learn": "0.19.2 0.22 0.24.0 1.0.2 1.1.3 1.3.1 1.5.2 1.7.2",
    "spacy": "2.0.13 2.2.2 2.3.3 2.3.8 2.3.8 3.7.0 3.8.7 3.8.10",
    "tensorflow": "1.13.1 2.2.0 2.5.0 2.8.0 2.12.0 2.16.1 2.20.0 2.22.0",
    "tiktoken": "0.1 0.1.2 0.1.1 0.1.1 0.1.1 0.5.2 0.8.0 0.12.0",
    "tokenizers": "0.0.2 0.0.2 0.9.4 0.11.5 0.13.2 0.14.0 0.15.1 0.20.4",
}
"""For packages that are often pinned, about the first release that works on Python 3.7, 3.8..."""


def predates(line: str, python: Minor) -> bool:
    """Whether a requirement admits only releases that are too old for an interpreter."""
    firsts = _FIRST_VERSIONS.get(lines.name_of(line), "").split()[: max(0, python[1] - 6)]
    return bool(firsts) and lines.applies(line, python) and lines.stops_before(line, firsts[-1])


def requirement(name: str) -> str:
    """The line that installs a package for the sake of its module."""
    return "setuptools<80" if name == "setuptools" else name


def is_tool(name: str) -> bool:
    """Whether a package serves to lint, document, release or debug, and not to test."""
    return bool(_TOOLS.fullmatch(name))


def is_heavy(name: str) -> bool:
    return bool(_HEAVY.fullmatch(name))


def is_test_tool(name: str) -> bool:
    return bool(_TEST_TOOLS.fullmatch(name))


def known_package(module: str) -> str | None:
    if module.lower() in _SAME_NAME.split():
        return lines.normalise(module)
    return _OTHER_NAME.get(module)


def is_well_known(name: str) -> bool:
    """Whether the index's package of this name is beyond doubt the one that people mean."""
    is_listed = name in _OTHER_NAME.values() or known_package(name.replace("-", "_")) == name
    return is_listed or name in _FIRST_VERSIONS


def is_namespace(module: str) -> bool:
    """Whether many distributions each put a part of themselves under this name."""
    return bool(_NAMESPACES.fullmatch(module))


def guesses(module: str) -> list[str]:
    """Names that the distribution of a dotted module may have, likeliest first."""
    parts = module.split(".")
    names = [lines.normalise("-".join(parts[:length])) for length in range(len(parts), 0, -1)]
    top = names[-1]
    return [*names, f"python-{top}", f"py{top}", f"{top}-py", f"{top}-python", f"{top}-sdk"]


def likely_packages(module: str) -> set[str]:
    """Names under which a project may have declared the package that provides a module."""
    name = lines.normalise(module)
    return {name, f"py{name}", f"python-{name}", known_package(module) or name}
