"""As much of LuaSocket's core as the bridge uses. lupa's wheel for Windows exports no Lua API for the real one."""

import select
import socket
import time

CORE = b"""
    local call, setmetatable = ..., setmetatable
    local methods = { settimeout = function() end, setoption = function() end }
    local function wrap(number) return number and setmetatable({ number = number }, { __index = methods }) end
    function methods:accept() return wrap((call("accept", self.number))) end
    function methods:bind(_, port) return call("bind", self.number, port) end
    for name in ("listen receive send close"):gmatch("%S+") do
      methods[name] = function(self, argument) return call(name, self.number, argument) end
    end
    package.preload["socket.core"] = function()
      return {
        gettime = function() return call("time") end,
        tcp = function() return wrap(call("new")) end,
        select = function(list, _, seconds) return call("select", list[1].number, seconds) == true and list or {} end,
      }
    end"""

opened = {}


def keep(made):
    made.setblocking(False)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    opened[made.fileno()] = made
    return made.fileno()


ACTIONS = {
    b"time": lambda *_: time.time(),
    b"new": lambda *_: keep(socket.socket()),
    b"accept": lambda own, _: keep(own.accept()[0]),
    b"bind": lambda own, port: own.bind(("127.0.0.1", port)) or 1,
    b"listen": lambda own, backlog: own.listen(backlog) or 1,
    b"select": lambda own, seconds: bool(select.select([own], [], [], seconds)[0]),
    b"receive": lambda own, most: own.recv(most) or (None, b"closed", b""),
    b"send": lambda own, data: own.send(data),
    b"close": lambda own, _: own and opened.pop(own.fileno()).close(),
}


def call(action, number=None, argument=None):
    try:
        return ACTIONS[action](opened.get(number), argument)
    except BlockingIOError:
        return None, b"timeout", 0 if action == b"send" else b""
    except OSError:
        return None, b"closed", b""
