<RTL_SPEC>
  <FUNCTION name="gcd" module="gcd">
    <ATTRIBUTES>
      <IS_STALL_FREE value="no"/>
      <IS_FIXED_LATENCY value="no"/>
      <EXPECTED_LATENCY value="10"/>
      <HAS_SIDE_EFFECTS value="no"/>
      <PARAMETER name="WIDTH" value="16"/>
    </ATTRIBUTES>
    <INTERFACE>
      <AVALON port="clock" type="clock"/>
      <AVALON port="resetn" type="resetn"/>
      <AVALON port="ivalid" type="ivalid"/>
      <AVALON port="iready" type="iready"/>
      <AVALON port="ovalid" type="ovalid"/>
      <AVALON port="oready" type="oready"/>
      <INPUT port="a" width="16"/>
      <INPUT port="b" width="16"/>
      <OUTPUT port="divisor" width="16"/>
    </INTERFACE>
    <C_MODEL><FILE name="model.cl"/></C_MODEL>
    <REQUIREMENTS><FILE name="gcd.v"/></REQUIREMENTS>
    <RESOURCES><ALUTS value="90"/><FFS value="33"/></RESOURCES>
  </FUNCTION>
</RTL_SPEC>
