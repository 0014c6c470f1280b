# Named links. Each stands for a kind of network and is a measurement of none.
# docs/guides/links.md gives the source or the reasoning for every figure.
lan:
  is: Gigabit Ethernet across a building or a campus
  link: rtt=2ms,rate=1gbit
wifi:
  is: A shared Wi-Fi network, to a server on the same site
  link: rtt=6ms,jitter=2ms,loss=0.1%,rate=50mbit
broadband:
  is: Cable or VDSL, to a server in the same region
  link: rtt=20ms,rate_down=100mbit,rate_up=20mbit
4g:
  is: LTE with good coverage
  link: rtt=70ms,jitter=5ms,rate=12mbit
lte-m:
  is: LTE Cat-M1, already connected
  link: rtt=200ms,jitter=20ms,rate=300kbit
nb-iot:
  is: LTE Cat-NB1, already connected
  link: rtt=1600ms,jitter=100ms,rate_down=26kbit,rate_up=62kbit
leo:
  is: A low-orbit satellite service
  link: rtt=40ms,jitter=5ms,loss=0.5%,burst=75ms,rate_down=100mbit,rate_up=10mbit
geo:
  is: A geostationary satellite, with no TCP proxy
  link: rtt=600ms,rate_down=20mbit,rate_up=3mbit
slow-radio:
  is: A narrowband mesh radio with small frames
  link: rtt=200ms,jitter=20ms,loss=2%,rate=20kbit,mtu=576
