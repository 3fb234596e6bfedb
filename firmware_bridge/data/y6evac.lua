-- y6evac's last guard, on the autopilot. It applies the companion's motor commands, and lands when it falls silent.
-- Numbers here are 32 bits wide, so time differences are masked.

local COMMAND_ID, COMMAND_CRC_EXTRA = 139, 168 -- SET_ACTUATOR_CONTROL_TARGET
local COMPANION_SYSTEM, COMPANION_COMPONENT = 1, 191
local MOTOR_GROUP, KEEP_ALIVE_GROUP = 0, 3
local GUIDED, LAND = 4, 9
local SPOOLED_UP = 3
local OVERRIDE_MS = 27 -- rounded up to a 2.5 ms loop, ArduPilot's mixer is back within 30 ms
local STALE_MS = 100 -- of the state that a command was made from
local SILENCE_MS = 200
local REPORT_MS = 200
local MOST_CHECKED = 3 -- messages in one run, to stay inside the instruction budget

local pwm_min, pwm_max = Parameter("MOT_PWM_MIN"), Parameter("MOT_PWM_MAX")
local companion_link = nil
local newest_stamp_us = nil
local heard_ms = nil -- while in GUIDED and armed; nil if the companion is not the one flying
local reported_ms, age_to_report = 0, -1
local due_ms, worst_late_ms = nil, 0 -- scripts run only when ArduPilot has nothing else to do

local function since(later, earlier)
  return (later - earlier) & 0x7FFFFFFF
end

-- The message with a system id of one byte, if it is the companion's. Firmware with 32-bit ids gives it four.
local function from_companion(message)
  local system, component, third, fourth, wide_component = message:byte(8, 12)
  if system == COMPANION_SYSTEM and component == COMPANION_COMPONENT then
    return message
  elseif system == COMPANION_SYSTEM and component | third | fourth == 0 and wide_component == COMPANION_COMPONENT then
    return message:sub(1, 8) .. message:sub(12, 58)
  end
end

-- ArduPilot hands scripts the frames that failed their checksum too.
local function checksum_holds(message)
  local length = message:byte(4)
  if message:byte(3) ~= 0xFD or length > 43 then
    return false
  end
  local bytes = { message:byte(4, 12 + length) }
  bytes[#bytes + 1] = COMMAND_CRC_EXTRA
  local crc = 0xFFFF
  for index = 1, #bytes do
    local mixed = (bytes[index] ~ crc) & 0xFF
    mixed = (mixed ~ (mixed << 4)) & 0xFF
    crc = (crc >> 8) ~ (mixed << 8) ~ (mixed << 3) ~ (mixed >> 4)
  end
  return crc == string.unpack("<I2", message)
end

-- Returns the command's group, its six outputs and the age of its state, or nothing if it cannot be trusted.
local function read_command(message, arrived_ms)
  if not checksum_holds(message) then
    return
  end
  local payload = message:sub(13, 12 + message:byte(4)) .. string.rep("\0", 43)
  local stamp_us = string.unpack("<i4", payload)
  local age_ms = since(arrived_ms * 1000, stamp_us) // 1000
  if age_ms > STALE_MS or (newest_stamp_us and since(newest_stamp_us, stamp_us) < STALE_MS * 1000) then
    return
  end
  local outputs = { string.unpack("<ffffff", payload, 9) }
  for motor = 1, 6 do
    if not (outputs[motor] >= 0 and outputs[motor] <= 1) then -- false for NaN too
      return
    end
  end
  local group = payload:byte(41)
  if group == MOTOR_GROUP or group == KEEP_ALIVE_GROUP then
    newest_stamp_us = stamp_us
    return group, outputs, age_ms
  end
end

local function drive(outputs, duration_ms)
  local low, high = pwm_min:get(), pwm_max:get()
  for motor = 1, 6 do
    local channel = SRV_Channels:find_channel(32 + motor)
    if channel then
      SRV_Channels:set_output_pwm_chan_timeout(channel, math.floor(low + (high - low) * outputs[motor] + 0.5), duration_ms)
    end
  end
end

local function update()
  local armed = arming:is_armed()
  local guided = armed and vehicle:get_mode() == GUIDED

  local waiting = {}
  while true do
    local message, link, arrived = mavlink:receive_chan()
    if not message then
      break
    end
    -- Once armed, only the link on which the companion spoke before arming counts.
    message = (not armed or link == companion_link) and from_companion(message)
    if message then
      waiting[#waiting + 1] = { message, link, arrived:toint() }
    end
  end

  local now_ms = millis():toint()
  worst_late_ms = math.max(worst_late_ms, now_ms - (due_ms or now_ms))
  for index = #waiting, math.max(1, #waiting - MOST_CHECKED + 1), -1 do
    local message, link, arrived_ms = table.unpack(waiting[index])
    local group, outputs, age_ms = read_command(message, arrived_ms)
    if group then
      companion_link, heard_ms = link, arrived_ms
      local waited_ms = since(now_ms, arrived_ms)
      local duration_ms = OVERRIDE_MS - waited_ms
      if group ~= MOTOR_GROUP or duration_ms > 0 then -- a command that is too late to drive is not answered
        age_to_report = age_ms + waited_ms
      end
      -- An override ignores disarming, the emergency stop and the mode, so each is checked here.
      if group == MOTOR_GROUP and guided and duration_ms > 0 and not SRV_Channels:get_emergency_stop()
          and motors:get_spool_state() == SPOOLED_UP then
        drive(outputs, duration_ms)
      end
      break
    end
  end

  if not guided then
    heard_ms = nil
  elseif heard_ms and since(now_ms, heard_ms) > SILENCE_MS and vehicle:set_mode(LAND) then
    heard_ms = nil
    gcs:send_text(2, "y6evac: companion silent, landing")
  end

  if since(now_ms, reported_ms) >= REPORT_MS then
    gcs:send_named_float("Y6_LATE", worst_late_ms)
    gcs:send_named_float("Y6_SCRIPT", age_to_report)
    reported_ms, age_to_report, worst_late_ms = now_ms, -1, 0
  end
  local delay_ms = guided and 1 or 10
  due_ms = now_ms + delay_ms
  return update, delay_ms
end

mavlink:init(25, 1)
mavlink:register_rx_msgid(COMMAND_ID)
return update, 10
