-- The functions of BizHawk 2.9.1 to 2.11 that the sandbox lets through; safety.lua stands before some. All others are
-- refused, a later version's too. Left out on purpose are those that:
--
-- * reach outside the work folder: comm, SQL, exiting, opening a ROM, the clipboard, state slots, forms.openfile;
-- * hand out .NET objects, through which everything is reachable: getconfig, gettool, createinstance, createcanvas;
-- * end, cut or edit the person's movie, opening TAStudio included;
-- * add cheats, which are saved and come back with the game.

local MEMORY = [[getcurrentmemorydomainsize readbyte writebyte readbyterange writebyterange readfloat writefloat
  read_bytes_as_array read_bytes_as_dict read_bytes_as_binary_string write_bytes_as_array write_bytes_as_dict
  write_bytes_as_binary_string read_[us]8 write_[us]8 read_[us]%d%d_[lb]e write_[us]%d%d_[lb]e ]]
local DRAWING = [[clearImageCache drawAxis drawBezier drawBox drawEllipse drawIcon drawImage drawImageRegion drawLine
  drawPie drawPixel drawPolygon drawRectangle drawString drawText ]]

---By library, names or patterns.
return {
  bit = "arshift band bnot bor bxor byteswap_%d%d check clear lshift rol ror rshift set",
  bizstring = [[binary contains decode encode endswith fold hex octal pad_end pad_start remove replace split startswith
    substring tolower toupper trim]],
  client = [[borderheight borderwidth bufferheight bufferwidth clearautohold displaymessages enablerewind exactsleep
    frameskip get_approx_framerate get_lua_engine getavailabletools getluafunctionslist GetSoundOn
    gettargetscanlineintensity getversion getwindowsize invisibleemulation is_rewinding ispaused isseeking isturbo
    opencheats openhexeditor openramsearch openramwatch opentoolbox opentracelogger pause pause_av reboot_core
    screenheight screenshot screenwidth seekframe SetClientExtraPadding SetGameExtraPadding setscreenshotosd SetSoundOn
    settargetscanlineintensity setwindowsize sleep speedmode togglepause transformPoint unpause unpause_av xpos ypos]],
  comm = "",
  console = "clear getluafunctionslist log write writeline",
  emu = [[disassemble displayvsync frameadvance framecount getboardname getdisplaytype getluacore getregister
    getregisters getsystemid islagged lagcount limitframerate minimizeframeskip setislagged setlagcount setregister
    setrenderplanes totalexecutedcycles yield]],
  event = "availableScopes can_use_callback_params", -- api.lua has its own of the rest.
  forms = DRAWING .. [[addclick button checkbox clear clearclicks createcolor destroy destroyall drawArc dropdown
    getMouseX getMouseY getproperty gettext ischecked label newform pictureBox refresh setDefaultBackgroundColor
    setDefaultForegroundColor setDefaultTextBackground setdropdownitems setlocation setproperty setsize settext
    textbox]],
  gameinfo = "getboardtype getoptions getromhash getromname getstatus indatabase isstatusbad",
  genesis = "[gs]etlayer_bg[abw] add_deepfreeze_value clear_deepfreeze_list",
  gui = DRAWING .. [[addmessage clearGraphics cleartext defaultBackground defaultForeground defaultPixelFont
    defaultTextBackground DrawFinish DrawNew pixelText text use_surface]],
  input = "get get_pressed_axes getmouse",
  joypad = "get getimmediate getwithmovie set setanalog setfrommnemonicstr",
  mainmemory = MEMORY .. "getname",
  memory = MEMORY .. "getcurrentmemorydomain getmemorydomainlist getmemorydomainsize hash_region usememorydomain",
  memorysavestate = "clearstatesfrommemory loadcorestate removestate savecorestate",
  movie = [[filename getcomments getfps getheader getinput getinputasmnemonic getreadonly getrerecordcount
    getrerecordcounting getsubtitles isloaded length mode startsfromsaveram startsfromsavestate]],
  nds = "[gs]etaudiobitdepth [gs]etscreengap [gs]etscreeninvert [gs]etscreenlayout [gs]etscreenrotation",
  nes = [[[gs]etallowmorethaneightsprites [gs]etclipleftandright [gs]etdispbackground [gs]etdispsprites
    getbottomscanline gettopscanline setscanlines]],
  savestate = "load loadslot save",
  snes = "[gs]etlayer_bg_%d [gs]etlayer_obj_%d",
  SQL = "",
  tastudio = [[addcolumn clearIconCache clearinputchanges engaged getbranches getbranchinput getmarker getrecording
    getselection hasstate islag onbranchload onbranchremove onbranchsave ongreenzoneinvalidated onqueryitembg
    onqueryitemicon onqueryitemtext setplayback]],
  userdata = "clear containskey get get_keys remove set",
}
