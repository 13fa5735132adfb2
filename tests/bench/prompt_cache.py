"""A model of Anthropic's prompt cache, which weighs the requests that the stand-in gets.

A request is a row of blocks: tools, system prompt, messages. It reads the longest prefix that an earlier request wrote
at one of its breakpoints, looking back 20 blocks from each of its own. It writes from there to its last breakpoint.
An entry can be read once its request's reply has begun. A token is taken to be four characters.
"""

import json
import threading
import time
from hashlib import sha256

READ = 0.1
WRITE = 1.25
_LOOK_BACK = 20
_CHARS_PER_TOKEN = 4


class PromptCache:
    def __init__(self, script, seconds_to_reply=1.0):
        self.weighted = 0.0
        self.tokens = 0.0
        self._script = script
        self._seconds_to_reply = seconds_to_reply
        self._entries = set()
        self._lock = threading.Lock()

    def __call__(self, request):
        """As a stand-in's script."""
        prefixes, sizes, breakpoints = _prefixes(request.body)
        with self._lock:
            reachable = {place for end in breakpoints for place in range(max(end - _LOOK_BACK, 0), end + 1)}
            read = max((sizes[place] for place in reachable if prefixes[place] in self._entries), default=0)
            written = sizes[breakpoints[-1]] - read
            self.weighted += READ * read + WRITE * written + sizes[-1] - read - written
            self.tokens += sizes[-1]
        time.sleep(self._seconds_to_reply)
        with self._lock:
            self._entries.update(prefixes[place] for place in breakpoints)
        return self._script(request)


def _prefixes(body):
    """For each block, a digest of all up to its end and the tokens in that; and the places of the breakpoints."""
    blocks = [*body["tools"], *body["system"]]
    for message in body["messages"]:
        content = message["content"]
        blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
    digest = sha256(body["model"].encode())
    prefixes = []
    sizes = []
    tokens = 0.0
    for block in blocks:
        text = json.dumps({key: value for key, value in block.items() if key != "cache_control"}, sort_keys=True)
        digest.update(text.encode())
        tokens += len(text) / _CHARS_PER_TOKEN
        prefixes.append(digest.digest())
        sizes.append(tokens)
    return prefixes, sizes, [place for place, block in enumerate(blocks) if "cache_control" in block]
